// Kubernetes signs whatever node name a join token asks for. This policy holds the provider's tokens to its pools' names.
// The name is in a PKCS#10 request, as PEM, as base64, and the language of policies has a decoder for none of these.
import { DELEGATED_GROUP } from "../../kubernetes/tokens.ts";

const hex = (text: string): string => Buffer.from(text).toString("hex");

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/** By code: the letters of PEM, `~` for the end of a line, and `?` for any other. */
const ASCII = Array.from({ length: 256 }, (_, code) => String.fromCharCode(code))
  .map((letter) => (letter === "\n" ? "~" : `${BASE64}=- `.includes(letter) ? letter : "?"))
  .join("");
const LINES = "([A-Za-z0-9+/]{64}~)+(([A-Za-z0-9+/=]{4}){1,16}~)?";
/** One block and nothing else, so that the signer cannot read another request. Padding leaves up to two zeros. */
const PEM = `^-----BEGIN CERTIFICATE REQUEST-----~${LINES}-----END CERTIFICATE REQUEST-----~[?]{0,2}$`;
/** DER in hex, up to the subject: two sequences with their lengths, and the version. */
const HEADER = "^(30([0-7].|81..|82....)){2}020100";
/** A kubelet's subject: its organisation, and its common name as far as the length. */
const SUBJECT = `30[0-7].31153013060355040a(13|0c)0c${hex("system:nodes")}31..30..0603550403(13|0c)..`;
/** The bytes that such a subject holds beside the name's own. */
const AROUND_NAME = 34;

/** Decodes base64, and writes each three bytes as `count` letters of `alphabet`. Padding counts as zeros. */
function decoded(text: string, alphabet: string, count: number): string {
  const base = 2 ** (24 / count);
  const bits = [0, 1, 2, 3].map((at) => `variables.base64.indexOf(group.charAt(${at})) * ${64 ** (3 - at)}`);
  const worths = Array.from({ length: count }, (_, at) => base ** (count - 1 - at));
  const letters = worths.map((worth) => `${alphabet}.charAt(bits / ${worth} % ${base})`);
  return `${text}.replace('=', 'A').findAll('.{4}').map(group, ${bits.join(" + ")}).map(bits, ${letters.join(" + ")}).join()`;
}

function byteAt(place: string): string {
  const digit = (at: string): string => `variables.hex.indexOf(variables.der.charAt(${at}))`;
  return `${digit(place)} * 16 + ${digit(`${place} + 1`)}`;
}

/** Parts of a ValidatingAdmissionPolicy's spec. `stems` are how the workers' names start. */
export function joinerRules(stems: string[]): object {
  const variables = {
    base64: `'${BASE64}'`,
    ascii: `'${ASCII}'`,
    hex: "'0123456789abcdef'",
    text: decoded("string(object.spec.request)", "variables.ascii", 3),
    der: decoded("variables.text.split('-----')[2].replace('~', '')", "variables.hex", 6),
    subjectAt: `variables.der.find('${HEADER}').size()`,
    nameAt: `variables.der.find('${HEADER}${SUBJECT}').size()`,
    nameLength: byteAt("variables.nameAt - 2"),
    name: "variables.der.substring(variables.nameAt, variables.nameAt + 2 * variables.nameLength)",
  };
  const conditions = [
    "object.spec.signerName == 'kubernetes.io/kube-apiserver-client-kubelet'",
    `variables.text.matches('${PEM}')`,
    "variables.nameAt > 0",
    // The subject ends with the name. Of two names, the signer would take the second.
    `${byteAt("variables.subjectAt + 2")} == variables.nameLength + ${AROUND_NAME}`,
    `variables.name.matches('^${hex("system:node:")}(${stems.map(hex).join("|")})${hex("-")}(3[0-9])+$')`,
  ];
  const message = "A token of the autoscaler's provider may join only under the name of a worker.";
  return {
    matchConditions: [{ name: "joiner", expression: `'${DELEGATED_GROUP}' in request.userInfo.groups` }],
    variables: Object.entries(variables).map(([name, expression]) => ({ name, expression })),
    validations: [{ expression: conditions.join(" && "), message, reason: "Forbidden" }],
  };
}
