import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";

/** The conda-forge package that holds each program. */
const PACKAGES = {
  actionlint: "actionlint=1.7.12",
  age: "age=1.3.1",
  "age-keygen": "age=1.3.1",
  etcd: "etcd=3.4.16",
  etcdctl: "etcd=3.4.16",
  flux: "flux=2.8.8",
  grpcurl: "grpcurl=1.9.3",
  helm: "kubernetes-helm=4.2.0",
  "kube-apiserver": "kubernetes-server=1.34.3",
  "kube-controller-manager": "kubernetes-server=1.34.3",
  "kube-scheduler": "kubernetes-server=1.34.3",
  kubeadm: "kubernetes-server=1.34.3",
  kubectl: "kubernetes-client=1.34.3",
  kustomize: "kustomize=5.8.1",
  ruff: "ruff=0.16.9",
  shellcheck: "shellcheck=0.11.0",
  sops: "go-sops=3.13.1",
  weed: "seaweedfs=4.18",
};

/** The path of a real program, installed on first use into DAVIT_TEST_TOOLS or a temporary folder. */
export function program(name: keyof typeof PACKAGES, version?: string): string {
  const pinned = version ? PACKAGES[name].replace(/=.*/, `=${version}`) : PACKAGES[name];
  const cache = process.env.DAVIT_TEST_TOOLS || join(tmpdir(), "davit-test-tools");
  const home = join(cache, pinned.replace("=", "-"));
  if (!existsSync(home)) install(pinned, cache, home);
  return join(home, "bin", name);
}

/** Installs aside and renames, so that tests which race never see half a package. */
function install(pinned: string, cache: string, home: string) {
  mkdirSync(cache, { recursive: true });
  const aside = mkdtempSync(join(cache, "installing-"));
  const prefix = join(aside, "env");
  // Tests move the XDG folders, which would make micromamba forget what it has downloaded.
  const env = { MAMBA_ROOT_PREFIX: join(homedir(), ".local/share/mamba"), ...process.env };
  try {
    execFileSync("micromamba", ["create", "-qy", "-p", prefix, "-c", "conda-forge", pinned], { env, stdio: "pipe" });
    renameSync(prefix, home);
  } catch (cause) {
    if (!existsSync(home)) throw new Error(`Cannot install ${pinned}. Is micromamba on the PATH?`, { cause });
  } finally {
    rmSync(aside, { recursive: true, force: true });
  }
}
