import { MINUTE } from "../../src/base/clock.ts";

/** Calls `act` at the nth request from now that fits. */
export function atRequest({ faults }, nth, fits, act) {
  let seen = 0;
  faults.intercept(async (request, phase) => {
    if (phase === "before" && fits(request) && ++seen === nth) await act();
  });
}

const COUNTED = { instances: "servers", port: "ports", floatingip: "floatingIPs" };

/** Sets a fault of a life in the sandbox. Its `faults.clear()` ends all but the loss of quota. */
export function arm(sandbox, { kind, ...fault }) {
  const { faults } = sandbox;
  const { nth, write, times, service } = fault;
  const match = { nth, write, times };
  const takeQuota = () =>
    Object.assign(sandbox.quotas, { [fault.quota]: sandbox.inventory()[COUNTED[fault.quota]].length });
  const ways = {
    loseRequest: () => faults.loseRequest(match),
    loseReply: () => faults.loseReply(match),
    conflict: () => faults.fail({ nth, write: true }, { status: 409 }),
    // A limiter answers before the service has seen the request.
    error: ({ status, html, after }) => faults.fail(match, { status, html, after: after && status !== 429 }),
    outage: ({ minutes }) =>
      atRequest(sandbox, nth, Boolean, () =>
        faults.fail({ service, duration: minutes * MINUTE }, { status: 504, html: true }),
      ),
    staleList: () => faults.staleList({ nth, times }),
    expireTokens: () => atRequest(sandbox, nth, Boolean, () => faults.expireTokens()),
    failServer: () => faults.failServer(fault),
    failBalancer: () => faults.failBalancer(),
    quotaTaken: ({ late }) => (late ? atRequest(sandbox, 1, (request) => request.write, takeQuota) : takeQuota()),
  };
  ways[kind](fault);
}
