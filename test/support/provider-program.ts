// Builds the autoscaler's provider where the source looks for it, as the bundle does beside itself.
import { fileURLToPath } from "node:url";
import { buildProvider } from "../../scripts/build-provider.mjs";

await buildProvider(fileURLToPath(new URL("../../src/addons/autoscaler/provider.br", import.meta.url)));
