// The kubelet passes over a key that it does not know, so a mistyped one would have no effect, and nobody would learn it.

import { isMapping } from "../base/data.ts";
import { error, type FieldPath, fieldName, type Problem, warning } from "../base/problems.ts";
import { nearest } from "../base/suggest.ts";
import { type Pool, pathOf } from "../spec/pools.ts";
import { minorOf } from "../spec/units.ts";

/** The keys of KubeletConfiguration, by the first minor that has them. Below a key that has none listed, any will do. */
const KEYS_SINCE: Record<number, string> = {
  29: `apiVersion kind address allowedUnsafeSysctls authentication authentication.anonymous
    authentication.anonymous.enabled authentication.webhook authentication.webhook.cacheTTL authentication.webhook.enabled
    authentication.x509 authentication.x509.clientCAFile authorization authorization.mode authorization.webhook
    authorization.webhook.cacheAuthorizedTTL authorization.webhook.cacheUnauthorizedTTL cgroupDriver cgroupRoot
    cgroupsPerQOS clusterDNS clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxFiles
    containerLogMaxSize containerRuntimeEndpoint contentType cpuCFSQuota cpuCFSQuotaPeriod cpuManagerPolicy
    cpuManagerPolicyOptions cpuManagerReconcilePeriod enableContentionProfiling enableControllerAttachDetach
    enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler
    enableSystemLogQuery enforceNodeAllocatable eventBurst eventRecordQPS evictionHard evictionMaxPodGracePeriod
    evictionMinimumReclaim evictionPressureTransitionPeriod evictionSoft evictionSoftGracePeriod failSwapOn featureGates
    fileCheckFrequency hairpinMode healthzBindAddress healthzPort httpCheckFrequency imageGCHighThresholdPercent
    imageGCLowThresholdPercent imageMaximumGCAge imageMinimumGCAge imageServiceEndpoint iptablesDropBit
    iptablesMasqueradeBit kernelMemcgNotification kubeAPIBurst kubeAPIQPS kubeReserved kubeReservedCgroup kubeletCgroups
    localStorageCapacityIsolation logging makeIPTablesUtilChains maxOpenFiles maxParallelImagePulls maxPods
    memoryManagerPolicy memorySwap memorySwap.swapBehavior memoryThrottlingFactor nodeLeaseDurationSeconds
    nodeStatusMaxImages nodeStatusReportFrequency nodeStatusUpdateFrequency oomScoreAdj podCIDR podPidsLimit podsPerCore
    port protectKernelDefaults providerID qosReserved readOnlyPort registerNode registerWithTaints registryBurst
    registryPullQPS reservedMemory reservedSystemCPUs resolvConf rotateCertificates runOnce runtimeRequestTimeout
    seccompDefault serializeImagePulls serverTLSBootstrap showHiddenMetricsForVersion shutdownGracePeriod
    shutdownGracePeriodByPodPriority shutdownGracePeriodCriticalPods staticPodPath staticPodURL staticPodURLHeader
    streamingConnectionIdleTimeout syncFrequency systemCgroups systemReserved systemReservedCgroup tlsCertFile
    tlsCipherSuites tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerPolicyOptions
    topologyManagerScope tracing volumePluginDir volumeStatsAggPeriod`,
  30: "containerLogMaxWorkers containerLogMonitorInterval podLogsDir",
  31: "failCgroupV1",
  32: "crashLoopBackOff crashLoopBackOff.maxContainerRestartPeriod singleProcessOOMKill",
  33: `imagePullCredentialsVerificationPolicy mergeDefaultEvictionSettings preloadedImagesVerificationAllowlist
    userNamespaces userNamespaces.idsPerPod`,
  36: "memoryReservationPolicy tlsCurvePreferences",
};
const NEWEST = 36;

const SINCE = new Map(
  Object.entries(KEYS_SINCE).flatMap(([minor, keys]) => keys.split(/\s+/).map((key) => [key, Number(minor)] as const)),
);

interface UnknownKey {
  path: FieldPath;
  /** Not set for one that no release has. */
  since?: number;
}

/** What a running cluster already has in `applied` does no new harm, and must not stop its other changes. */
export function checkKubeletConfig(pools: readonly Pool[], applied: readonly Pool[]): Problem[] {
  const known = new Set(applied.flatMap(unknownKeysOf).map(({ path }) => path.join(".")));
  const problems = pools.flatMap((pool) =>
    unknownKeysOf(pool).map(({ path: within, since }) => {
      const [path, minor] = [[...pathOf(pool, "kubelet"), "config", ...within], minorOf(pool.version)];
      const isLater = minor > NEWEST;
      const message = `${fieldName(path)} is not a setting of the kubelet in Kubernetes 1.${Math.min(minor, NEWEST)}${isLater ? ", the last that Davit knows" : ", which would ignore it"}.`;
      const hint = since ? `It was added in 1.${since}. Upgrade first, or remove it.` : suggest(within, minor);
      return (isLater || known.has(within.join(".")) ? warning : error)("field-unknown", message, { hint, path });
    }),
  );
  // Pools share `machineDefaults`.
  return [...new Map(problems.map((each) => [each.message, each])).values()];
}

function unknownKeysOf({ kubelet, version }: Pool): UnknownKey[] {
  function within(value: unknown, above: string[]): UnknownKey[] {
    if (!isMapping(value) || keysBelow(above, NEWEST).length === 0) return [];
    return Object.entries(value).flatMap(([key, inner]) => {
      const path = [...above, key];
      const since = key.includes(".") ? undefined : SINCE.get(path.join("."));
      return since && since <= minorOf(version) ? within(inner, path) : [{ path, since }];
    });
  }
  return within(kubelet?.config, []);
}

function keysBelow(above: FieldPath, minor: number): string[] {
  return [...SINCE].flatMap(([dotted, since]) => {
    const steps = dotted.split(".");
    return since <= minor && steps.slice(0, -1).join(".") === above.join(".") ? steps.slice(-1) : [];
  });
}

function suggest(path: FieldPath, minor: number): string {
  const [near] = nearest(String(path.at(-1)).replace(/[-_]/g, ""), keysBelow(path.slice(0, -1), minor));
  return near ? `Did you mean "${near}"?` : "Remove it. A flag belongs under kubelet.extraArgs.";
}
