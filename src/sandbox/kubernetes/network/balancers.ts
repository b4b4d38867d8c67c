// The address of a LoadBalancer Service, which leads straight to one of its pods.
import type { Duplex } from "node:stream";
import { pageOf } from "../containers.ts";
import { addressOfBalancer } from "../controllers/cloud.ts";
import { all } from "../objects.ts";
import type { Service } from "../shapes.ts";
import type { World } from "../world.ts";
import { backendOf } from "./pods.ts";

/** What takes a connection to this address, if it is such a Service's. */
export function serviceAt(world: World, address: string, port: number): ((stream: Duplex) => void) | undefined {
  const [backend] = Object.values(world.clusters).flatMap((cluster) =>
    all<Service>(cluster, "services")
      .filter((service) => addressOfBalancer(service) === address)
      .flatMap((service) => backendOf(cluster, service, port) ?? []),
  );
  if (!backend) return undefined;
  return (stream) => {
    stream.on("error", () => stream.destroy());
    stream.once("data", (request) => {
      const page = pageOf(backend.pod, backend.port, String(request).split(" ")[1] ?? "");
      stream.end(`HTTP/1.1 ${page ? "200 OK" : "404 Not Found"}\r\nconnection: close\r\n\r\n${page ?? ""}`);
    });
    stream.resume();
  };
}
