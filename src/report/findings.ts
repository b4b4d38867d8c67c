// What is wrong with a cluster and what to do, which its status leads with. The text and the page share it.
import type { Problem } from "../base/problems.ts";
import type { Status } from "../cluster/results.ts";

export type Finding = Omit<Problem, "code"> & { code?: string };

export function verdictOf({ healthy, problems }: Status): string {
  if (problems.some(({ code }) => code === "cluster-half-destroyed")) return "half destroyed";
  return healthy ? "healthy" : "not healthy";
}

/** Machines with one fault share a finding, so that a broken pool takes no more room than a broken machine. */
export function findingsOf({ name, machines, addons, problems }: Status): Finding[] {
  const faults = [...new Set(machines.flatMap(({ fault }) => fault || []))];
  const ofMachines = faults.map((fault): Finding => {
    const sick = machines.filter((machine) => machine.fault === fault);
    const names = sick.map((machine) => machine.name).join(", ");
    return {
      severity: "error",
      message: `${sick.length > 1 ? `Each of ${names}` : names} ${fault}`,
      hint: sick[0]?.remedy ?? "",
    };
  });
  const hint = `\`davit apply\` recreates its missing objects, and \`davit bundle ${name}\` gathers the events.`;
  const ofAddons = addons
    .filter(({ healthy }) => !healthy)
    .map(
      (addon): Finding => ({
        severity: "error",
        message: `The add-on ${addon.name} is not healthy: ${addon.detail}`,
        hint,
      }),
    );
  return [...ofMachines, ...problems, ...ofAddons];
}
