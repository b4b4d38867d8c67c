import http from "node:http";
import { expect, test } from "vitest";
import { listen } from "../../test/support/scripted-cloud.ts";
import { download, MAX_BYTES } from "./download.ts";

/** A server that gives these replies in turn, and the last one from then on. */
async function serve(...replies) {
  const asked = [];
  const url = await listen(
    http.createServer((request, response) => {
      const [status, body, headers] = replies[asked.length] ?? replies.at(-1);
      asked.push(`${request.headers.host} ${request.url}`);
      response.writeHead(status, headers).end(body);
    }),
  );
  return { url, asked };
}

test("each hop goes through the proxy under its own name, and an outage is waited out", async () => {
  const proxy = await serve([302, "", { location: "http://b.test/y?z" }], [503], [200, "text"]);

  expect(String(await download("http://a.test/x", { env: { http_proxy: proxy.url } }))).toBe("text");
  expect(proxy.asked).toEqual(["a.test http://a.test/x", "b.test http://b.test/y?z", "b.test http://b.test/y?z"]);
});

test("a hop to a host that is not allowed is not made, by name or by address", async () => {
  const hidden = await serve([200, "text"]);
  const other = await serve([302, "", { location: hidden.url.replace("127.0.0.1", "localhost") }]);
  const proxy = await serve([302, "", { location: hidden.url.replace("127.0.0.1", "localhost") }]);

  await expect(download(other.url, { allowHost: (host) => host === "127.0.0.1" })).rejects.toThrow(
    "localhost is not an allowed host",
  );
  const options = { env: { http_proxy: proxy.url }, allowHost: (host) => /^[a-z]/.test(host) };
  await expect(download("http://a.test/", options)).rejects.toThrow(/localhost \(.+\) is not an allowed host/);
  expect(hidden.asked).toEqual([]);
});

test.for([
  ["the answer was 404", [404], 1],
  ["the answer was 503", [503], 3],
  ["it redirects too many times", [302, "", { location: "/" }], 2],
  ["it is larger than 64 MiB", [200, Buffer.alloc(MAX_BYTES + 1)], 1],
])("a download fails because %s, and does not show its token", async ([why, reply, requests]) => {
  const { url, asked } = await serve(reply);
  await expect(download(`${url}/?token=1`, {})).rejects.toThrow(`Cannot download ${url}/: ${why}.`);
  expect(asked).toHaveLength(requests);
});
