// The provider's program, which the add-on runs on a stock Node image. Its arguments are its Secret's folder and an address.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { decodeSettings } from "../addons/autoscaler/settings.ts";
import { systemClock as clock } from "../base/clock.ts";
import { link } from "../base/node20.ts";
import { messageOf } from "../base/problems.ts";
import { connectKubernetes } from "../kubernetes/connect.ts";
import { loadKubeconfig } from "../kubernetes/kubeconfig.ts";
import { connect } from "../openstack/connect.ts";
import { serve } from "./grpc.ts";
import { Provider } from "./provider.ts";

const [folder = "", address = ""] = process.argv.slice(2);
const read = (name: string): Buffer => readFileSync(join(folder, name));
const log = (line: string): void => void process.stdout.write(`${line}\n`);
const { signal, abort } = link([]);
process.once("SIGTERM", () => abort(undefined));

try {
  const settings = decodeSettings((name) => read(name).toString());
  // Without the signal, so that the lease can still be given back.
  const os = await connect(settings.cloud, { clock, env: process.env });
  const kubernetes = connectKubernetes({
    ...(await loadKubeconfig({ file: join(folder, "kubeconfig") })),
    clock,
    signal,
  });
  const provider = new Provider({ settings, os, kubernetes, clock, signal, log });
  // It listens only once it has seen the machines, so being ready proves both of its logins.
  await provider.look();
  const identity = { authority: read("ca.crt"), certificate: read("tls.crt"), key: read("tls.key") };
  const { port } = await serve(provider, address, identity);
  log(`serving ${provider.ledger.offered.map(({ id }) => id).join(", ")} on port ${port}`);
  await provider.run();
  process.exit(0);
} catch (thrown) {
  log(`error: ${messageOf(thrown)}`);
  process.exit(1);
}
