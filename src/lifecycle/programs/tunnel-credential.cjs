// The exec plugin of a tunnel's kubeconfig. It prints the credential that the tunnel serves.
const { get } = require("node:http");

function ended() {
  console.error("The tunnel of this kubeconfig has ended.");
  process.exit(1);
}

const print = (reply) => (reply.statusCode === 200 ? reply.pipe(process.stdout) : ended());
get(process.env.DAVIT_TUNNEL, { agent: false }, print).on("error", ended);
