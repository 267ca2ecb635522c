// Guards a tool with `callvet serve rules`. Set CALLVET_TOKEN, then: npm install && npm start
type Arguments = Record<string, unknown>;
type Verdict = { id: string; tool: string; feedback: string } & ({ ok: true; arguments: Arguments } | { ok: false });

async function post<T>(path: string, body: object): Promise<T> {
  const response = await fetch(new URL(path, process.env.CALLVET_URL ?? "http://127.0.0.1:8750"), {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.CALLVET_TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text()); // with no verdict, the tool does not run
  return (await response.json()) as T;
}

// A tool gives null if it is sure that it did nothing.
const tools: Record<string, (args: Arguments) => Promise<string | null>> = {
  weather_query: async ({ city }) => `It is sunny in ${city}.`,
  transfer: async () => null,
};

// Takes the model's raw JSON text, and gives the reply to send to the model.
async function run(tool: string, text: string): Promise<string> {
  const verdict = await post<Verdict>("/v1/check", { tool, arguments: text, context: { user_id: "u1" } });
  if (!verdict.ok) return verdict.feedback;
  const result = await tools[verdict.tool](verdict.arguments); // if this throws, its budgets stay spent
  if (result !== null) return `${result}\n${verdict.feedback}`.trim();
  await post("/v1/release", { id: verdict.id });
  return "Error: the bank is closed, so nothing was paid.";
}

console.log(await run("weather_query", '{"city": "beij"}'));
console.log(await run("transfer", '{"payee": "SH-1001", "amount": -5, "currency": "CNY"}'));
console.log(await run("transfer", '{"payee": "SH-1001", "amount": 12.50, "currency": "CNY"}'));
