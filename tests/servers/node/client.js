// An official TypeScript client, driven by one JSON command on each line of stdin. Its user approves everything.
// Usage: node client.js '{"sdk": 1 or 2, "url": ...}', or with "command" in place of "url".
import { createInterface } from "node:readline";

const { sdk, url, command } = JSON.parse(process.argv[2]);
const load = async (...names) => Object.assign({}, ...(await Promise.all(names.map((name) => import(name)))));
const old = ["client/index", "client/stdio", "client/streamableHttp", "types"];
const mcp = await (sdk === 1
  ? load(...old.map((name) => `@modelcontextprotocol/sdk/${name}.js`))
  : load("@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"));

const heard = { questions: 0, changes: 0 };
const client = new mcp.Client(
  { name: "test", version: "1" },
  {
    capabilities: { elicitation: { form: {} } },
    versionNegotiation: { mode: "auto" },
    listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => heard.changes++ } },
  },
);
client.setRequestHandler(sdk === 1 ? mcp.ElicitRequestSchema : "elicitation/create", async () => {
  heard.questions++;
  return { action: "accept", content: {} };
});
await client.connect(
  url
    ? new mcp.StreamableHTTPClientTransport(new URL(url))
    : new mcp.StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env }),
);

const commands = {
  tools: async () => (await client.listTools()).tools,
  call: (name, args) => client.callTool({ name, arguments: args }),
  heard: () => heard,
  version: () => client.getNegotiatedProtocolVersion?.() ?? null,
};
for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...rest] = JSON.parse(line);
  console.log(JSON.stringify(await commands[name](...rest)));
}
await client.close();
