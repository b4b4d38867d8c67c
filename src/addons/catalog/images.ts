import type { KubeObject } from "../../kubernetes/api.ts";

/** The image's place in a mirror: the registry's host is replaced, and the path is kept. */
export function mirrored(image: string, registry: string | undefined): string {
  const mirror = registry?.replace(/\/+$/, "");
  if (!mirror || image.startsWith(`${mirror}/`)) return image;
  const [first = "", ...rest] = image.split("/");
  const hasHost = rest.length > 0 && (/[.:]/.test(first) || first === "localhost");
  const path = hasHost ? rest.join("/") : image;
  const official = (!hasHost || first === "docker.io") && !path.includes("/");
  return `${mirror}/${official ? "library/" : ""}${path}`;
}

/** One for each container, in order. */
export function imagesOf(objects: readonly KubeObject[]): string[] {
  return objects.flatMap(containersIn).map(({ image }) => image);
}

export function withMirror(objects: readonly KubeObject[], registry: string | undefined): KubeObject[] {
  const copies = structuredClone([...objects]);
  for (const container of copies.flatMap(containersIn)) container.image = mirrored(container.image, registry);
  return copies;
}

/** Searches the whole object, since CronJobs and custom resources each keep their pod template somewhere else. */
function containersIn(value: unknown): { image: string }[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    (key === "containers" || key === "initContainers") && Array.isArray(inner)
      ? inner.filter((container) => typeof container?.image === "string")
      : containersIn(inner),
  );
}
