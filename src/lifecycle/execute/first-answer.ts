import { MINUTE, SECOND } from "../../base/clock.ts";
import { DavitError, failure } from "../../base/problems.ts";
import type { ClusterConnection } from "../../cluster/connection.ts";
import { COREDNS } from "../../kubernetes/coredns.ts";
import { unreachable } from "../observe/situation.ts";
import { BootWatch } from "./boot-watch.ts";
import type { Run } from "./run.ts";

/** For the balancer's monitor and the floating IP to catch up with an API server that is running. */
const CATCH_UP = 2 * MINUTE;
const WILL_NOT_PASS = ["host-not-allowed", "bastion-key-missing"];

/**
 * Waits until Kubernetes answers. `founder` is the machine that is bringing it up, whose console tells a failed
 * boot from an endpoint that Davit cannot reach. Without one, the API should be running already.
 */
export function awaitKubernetes(run: Run, link: ClusterConnection, founder?: string): Promise<void> {
  const { clock, signal, timeline } = run.context;
  const watch = new BootWatch(run);
  return timeline.span({ title: "await the Kubernetes API" }, async (onWait) => {
    let runningSince = founder ? Infinity : clock.now();
    for (;;) {
      const probe = await link.kubernetes.probe();
      // CoreDNS is among the last things that kubeadm init makes.
      if (probe.up && (!founder || (await link.kubernetes.get(COREDNS)))) return;
      const silence = probe.up ? "kubeadm init has not ended" : probe.reason;
      if (!probe.up && WILL_NOT_PASS.includes(probe.code))
        throw failure(probe.code, probe.reason, { hint: "Check spec.bastion, and the hosts that Davit may contact." });
      if (clock.now() - runningSince > CATCH_UP) throw new DavitError([unreachable({ ...run.assessment, silence })]);
      onWait(runningSince === Infinity ? `${founder} is starting it` : silence);
      const [console] = founder && runningSince === Infinity ? await watch.check([founder]) : [];
      if (console?.done) runningSince = clock.now();
      await run.lease.keep();
      await clock.sleep(SECOND, signal);
    }
  });
}
