// What both targets put on the management cluster: the controllers, and the cluster's credentials.
import { systemClock } from "../../base/clock.ts";
import { failure, note, warning } from "../../base/problems.ts";
import { Secret } from "../../base/secret.ts";
import type { CloudConfig } from "../../openstack/config.ts";
import type { Mapping } from "../data.ts";
import type { Job } from "./job.ts";
import { MANAGEMENT } from "./layouts.ts";
import { FLUX_NAMESPACE, fromRepository, kustomization, type ObjectName } from "./objects.ts";
import { sealSecret } from "./sops.ts";

const AGE_KEY = "sops-age";

/** Adds the controllers and their Kustomization, which it names. */
export function addControllers(
  { repository, layout, problems }: Job,
  name: string,
  folder: string,
  objects: readonly unknown[],
): ObjectName {
  const named = { name, namespace: FLUX_NAMESPACE };
  // Removing the controllers' CRDs would remove every cluster, so this one orphans what it has applied.
  const spec = { ...fromRepository(layout.source, folder), wait: true, deletionPolicy: "Orphan" };
  repository.shared(`${MANAGEMENT}/controllers/${name}`, "kustomizations.yaml", [kustomization(named, spec)]);
  if (!repository.shared(folder, "controllers.yaml", objects)) {
    const hint = "Check that they serve this cluster's API version. To regenerate them, delete the folder.";
    problems.push(
      note("controllers-kept", `The controllers in ${folder} differ from this export's, and are kept.`, { hint }),
    );
  }
  return named;
}

interface Sealed {
  /** The cloud's login, or the secrets of the cluster file. */
  part: "credentials" | "settings";
  /** The Secret's name. */
  name: string;
  values(cloud: CloudConfig): Record<string, Secret>;
  /** Its keys, for someone who is to supply it. */
  keys: string;
}

/** The file's secrets as variables. Flux pastes a value into YAML, so text brings its quotes. */
export function secretValues({ secrets }: Job): Record<string, Secret> {
  return Object.fromEntries(
    secrets.map(({ variable, value, isText }) => [
      variable,
      isText ? new Secret(JSON.stringify(value.reveal())) : value,
    ]),
  );
}

/** Adds an encrypted Secret, and gives the Kustomization that decrypts it, if there is one. */
export async function addSecret(
  job: Job,
  { part, name, values, keys }: Sealed,
): Promise<{ named: ObjectName; object: Mapping } | undefined> {
  const { repository, layout, named: cluster } = job;
  const { credentials, recipients = [], clock = systemClock } = job.options;
  const [folder, file] = [`secrets/${cluster.name}${part === "settings" ? "/settings" : ""}`, `${part}.sops.yaml`];
  const text = repository.existing.get(`${folder}/${file}`);
  const previous = text === undefined ? undefined : { text, data: repository.read(`${folder}/${file}`)[0]?.data };

  if (recipients.length > 0) {
    if (!credentials)
      throw failure("credentials-missing", "There are no credentials to encrypt.", {
        hint: "Choose a cloud with --cloud.",
      });
    const secret = { name, namespace: cluster.namespace, values: values(credentials) };
    repository.own(folder, file, await sealSecret(secret, { recipients, previous, now: clock.now() }));
    const hint = `Put the age identity in its key age.agekey, if it is not there yet.`;
    job.problems.push(
      note("age-key-not-exported", `Flux decrypts with the Secret ${AGE_KEY} in ${FLUX_NAMESPACE}.`, { hint }),
    );
  } else if (!previous) {
    const hint = `Create it with the keys ${keys}, or export again with --age-recipient.`;
    job.problems.push(
      warning("secret-not-exported", `You must create the Secret ${name} in ${cluster.namespace} yourself.`, { hint }),
    );
    return undefined;
  } else if (job.secrets.length > 0) {
    throw failure("secret-not-exported", `${folder}/${file} may not hold the secrets that the cluster file has now.`, {
      hint: "Export with --age-recipient to encrypt the current secrets.",
    });
  }

  // It stands beside the age key, which then is in no cluster's namespace.
  const named = { name: `${cluster.name}-${part}`, namespace: FLUX_NAMESPACE };
  const spec = {
    ...fromRepository(layout.source, folder),
    decryption: { provider: "sops", secretRef: { name: AGE_KEY } },
  };
  return { named, object: kustomization({ ...named, labels: { cluster: cluster.name } }, spec) };
}
