import { test } from "vitest";
import { byHand, labCluster } from "../support/lab.ts";
import { driveProvider, ELASTIC, installOnRealAPI } from "../support/provider-drive.ts";

test("grpcurl drives the provider, whose own credential makes and removes workers", async () => {
  const davit = labCluster("scaled", { ...ELASTIC, machineDefaults: { image: "blank-image" } });
  await davit.apply({}, { until: "servers" });
  const installed = await installOnRealAPI(davit.file(), davit.options);

  await driveProvider({ installed, os: await byHand(), name: "scaled", folder: davit.folder, guarded: false });
});
