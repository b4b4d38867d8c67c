// The library. docs/reference/library.md shows how the parts fit together. The names that it shows keep working, unless
// CHANGELOG.md gives an upgrade step.

export { type ControllerSupport, cloudControllerSupport } from "./addons/catalog/clouds.ts";
export type { Clock } from "./base/clock.ts";
export { DavitError, type Problem } from "./base/problems.ts";
export { Secret } from "./base/secret.ts";
export type { CheckName, CheckReport, CheckRow } from "./check/rows.ts";
export type { Target } from "./cluster/context.ts";
export type { ApplyOptions, DestroyOptions, Options, PlanOptions, RepairOptions } from "./cluster/options.ts";
export type * from "./cluster/results.ts";
export { type ReadOptions, type ReadSource, readCluster } from "./interop/read.ts";
export { apply } from "./lifecycle/apply.ts";
export { type BackupOptions, backup } from "./lifecycle/backup.ts";
export { type BackupSummary, listBackups, type PurgeOptions, purgeBackups } from "./lifecycle/backups.ts";
export { type CheckOptions, check } from "./lifecycle/check.ts";
export { destroy, planDestroy } from "./lifecycle/destroy.ts";
export { type HistoryItem, history } from "./lifecycle/history.ts";
export { type KubeconfigOptions, kubeconfig } from "./lifecycle/kubeconfig.ts";
export { list } from "./lifecycle/list.ts";
export { logs } from "./lifecycle/logs.ts";
export { moveState } from "./lifecycle/move-state.ts";
export { plan, type ReviewOptions, savePlan } from "./lifecycle/plan.ts";
export { repair, replace } from "./lifecycle/repair.ts";
export { type RestoreOptions, restore } from "./lifecycle/restore.ts";
export { type RotateOptions, rotate } from "./lifecycle/rotate.ts";
export { type ApplyPlanOptions, applyPlan } from "./lifecycle/saved-plan.ts";
export { type ScaleOptions, scale } from "./lifecycle/scale.ts";
export { status } from "./lifecycle/status.ts";
export { type CloudConfig, cloudConfigFromText, loadCloudConfig } from "./openstack/config.ts";
export { type ConnectOptions, connect, type OpenStack } from "./openstack/connect.ts";
export { OpenStackError } from "./openstack/errors.ts";
export type { Cluster, ClusterInput } from "./spec/cluster.ts";
export { clusterFrom, clusterFromData, parseCluster } from "./spec/load.ts";
export type { ClusterSource } from "./spec/source.ts";
export { openStore } from "./store/open.ts";
export type { Store } from "./store/store.ts";
