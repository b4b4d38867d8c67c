import { failure } from "../../base/problems.ts";
import { name as nameSchema } from "../../spec/fields.ts";
import { askChoice, askText, type PromptChoice } from "../ask.ts";
import type { Run } from "../run.ts";
import * as propose from "./propose.ts";
import type { Survey } from "./survey.ts";

/** What the flags have answered already. */
export interface GivenAnswers {
  yes?: boolean;
  kubernetesVersion?: string;
  image?: string;
  flavor?: string;
  network?: string;
  externalNetwork?: string;
  dns?: string[];
  endpoint?: propose.EndpointType;
  allowCidr?: string[];
  controlPlane?: number;
  workers?: number;
}

export type Answers = Awaited<ReturnType<typeof interview>>;

/** Asks only where there is a choice that the cloud does not settle. With nobody to ask, the proposals stand. */
export async function interview(run: Run, survey: Survey, given: GivenAnswers) {
  const asking = run.interactive && !given.yes;

  async function choose(question: string, flag: string, choices: PromptChoice[]): Promise<string> {
    const [best, other] = choices;
    if (best) return other && asking ? askChoice(run, question, choices) : best.value;
    const hint = `Name one with ${flag}, or ask the cloud's operator for one.`;
    throw failure("choice-missing", `The cloud offers no ${question.toLowerCase()} that suits a cluster.`, { hint });
  }

  const complaint = (name: string): string | undefined => nameSchema.safeParse(name).error?.issues[0]?.message;
  const name = run.flags.name ?? (asking ? await askText(run, "Cluster name", "dev", complaint) : "dev");
  const image = given.image ?? (await choose("Image", "--image", propose.images(survey, given.kubernetesVersion)));
  const flavor = given.flavor ?? (await choose("Flavor", "--flavor", propose.flavors(survey, image)));
  const ownNetwork = !given.network && (given.externalNetwork || propose.canMakeNetwork(survey));
  const network = ownNetwork
    ? undefined
    : (given.network ?? (await choose("Network", "--network", propose.networks(survey))));
  const externalNetwork =
    given.externalNetwork ??
    (network ? undefined : await choose("External network", "--external-network", propose.externalNetworks(survey)));

  const endpoints = propose.endpoints(survey, network, given.controlPlane);
  const endpoint = given.endpoint ?? ((await choose("Endpoint", "--endpoint", endpoints)) as propose.EndpointType);
  if (endpoints.length > 1 && !given.endpoint && !asking)
    run.say(`If a Neutron router is the gateway of ${network}, --endpoint loadBalancer gives the API failover.`);
  const room = propose.room(survey, flavor);
  const sizes = [
    { value: "3", hint: "survives the loss of one machine" },
    { value: "1", hint: "for trying things out" },
  ].slice(endpoint !== "node" && room >= 3 + (given.workers ?? 1) ? 0 : 1);
  const controlPlane = given.controlPlane ?? Number(await choose("Control-plane machines", "--control-plane", sizes));
  return {
    name,
    image,
    flavor,
    network,
    externalNetwork,
    dns: given.dns ?? (network ? undefined : propose.nameServers(survey)),
    endpoint,
    controlPlane,
    workers: given.workers ?? Math.max(0, Math.min(2, room - controlPlane)),
    version: given.kubernetesVersion ?? propose.version(survey, image),
    floatingIP: propose.hasFloatingIP(survey),
    allowedCIDRs: given.allowCidr,
    zones: survey.zones.length > 1 ? survey.zones : undefined,
  };
}
