// Calls each tool of a day, and prints the results. Arguments: the SDK's folder, and a JSON plan.
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const { url, key, command, day } = JSON.parse(process.argv[3]);
const requestInit = { headers: { Authorization: `Bearer ${key}` } };
const transport = command
  ? new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env })
  : new StreamableHTTPClientTransport(new URL(url), { requestInit });

const client = new Client({ name: "day", version: "1" });
await client.connect(transport);
const listed = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const [name, args] of day) results.push(await client.callTool({ name, arguments: args }));
await client.close();
console.log(JSON.stringify({ listed, texts: results.map((result) => result.content[0].text) }));
