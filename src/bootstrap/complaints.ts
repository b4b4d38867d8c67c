// What programs/steps/complaints.sh says on a console.

/** The last error of containerd, the kubelet or a static pod, which has not run since. */
export interface Complaint {
  program: string;
  text: string;
  /** It refuses its own flags or configuration, so no retry can help. */
  hopeless: boolean;
}

const REPORT = /^([a-z-]+) (?:complains: (.*)|runs again)$/;
const HOPELESS =
  /unknown (shorthand )?flag|flag provided but not defined|failed to parse kubelet flag|invalid (argument|(boolean )?value) \\?".*" for (\\?"-|(flag )?-)|(unrecognized|unknown) feature gate|failed to validate kubelet (configuration|flags)|failed to load kubelet config file.*(decod|unmarshal)|failed to (load|unmarshal) TOML/i;
/** Each needs those before it, so the first that complains is the likely cause. */
const ORDER = [
  "containerd",
  "kubelet",
  "etcd",
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "kube-vip",
];

export function isReport(said: string): boolean {
  return REPORT.test(said);
}

/** Those that still stand, the hopeless first. `said` is Davit's own lines, without their prefix. */
export function complaintsIn(said: readonly string[]): Complaint[] {
  const last = new Map(said.map((line) => REPORT.exec(line) ?? []).map(([, program, text]) => [program, text]));
  return ORDER.flatMap((program) => {
    const text = last.get(program);
    return text ? { program, text, hopeless: HOPELESS.test(text) } : [];
  }).sort((a, b) => Number(b.hopeless) - Number(a.hopeless));
}
