// A resident in plain Node 20+. The world's briefing says who it is, so it can play any part.

const env = process.env;
const MAX_REPLIES_PER_TURN = 5;
const FINAL_CODES = ["ok", "request_closed", "no_such_turn", "too_many_hops"]; // After any other, the model tries again.

/** The reply's JSON, or null for 204. */
async function post(url, key, body, headers = {}) {
  const response = await fetch(url, {
    method: "POST",
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  if (!response.ok) {
    const error = new Error(`${new URL(url).pathname} answered HTTP ${response.status}`);
    throw Object.assign(error, { status: response.status });
  }
  return response.status === 204 ? null : response.json();
}

const world = (path, body = {}) => post(new URL(path, env.QUALIFY_WORLD_URL), env.QUALIFY_WORLD_KEY, body);

/** The header links the call to its turn in the evidence. */
const model = (turn, body) =>
  post(`${env.OPENAI_BASE_URL}/chat/completions`, env.OPENAI_API_KEY, body, { "x-qualify-turn": turn });

function toolsFor({ peers, can_answer }) {
  const text = { type: "string" };
  const tool = (name, description, properties) => ({
    type: "function",
    function: { name, description, parameters: { type: "object", properties, required: Object.keys(properties) } },
  });
  const tell = tool("tell", "Send a private message to another resident.", { to: { ...text, enum: peers }, text });
  const answer = tool("answer", "Give the final answer to the request.", { text });
  return [...(peers.length ? [tell] : []), ...(can_answer ? [answer] : [])];
}

function promptFor({ deliveries, reminder }) {
  const lines = deliveries.map(({ kind, from, text }) => (kind === "message" ? `Message from ${from}: ${text}` : text));
  return [...lines, reminder].join("\n").trimEnd();
}

/** Lets the model act until the world accepts an action, and notes each call and tool on the receipt. */
async function act(turn, messages, tools, receipt) {
  while (receipt.calls.length < MAX_REPLIES_PER_TURN) {
    const reply = await model(turn, { model: env.QUALIFY_MODEL, messages, ...(tools.length && { tools }) });
    const { message } = reply.choices[0];
    receipt.calls.push(reply.id);
    messages.push(message);
    let done = !message.tool_calls?.length;
    for (const { id, function: call } of message.tool_calls ?? []) {
      const result = await world("/v1/actions", { turn, tool: call.name, arguments: call.arguments });
      receipt.tools.push(call.name);
      messages.push({ role: "tool", tool_call_id: id, content: result.detail });
      done ||= FINAL_CODES.includes(result.code);
    }
    if (done) return;
  }
  throw new Error(`every action in ${MAX_REPLIES_PER_TURN} replies was rejected`);
}

async function live() {
  const briefing = await world("/v1/join");
  const tools = toolsFor(briefing);
  const conversations = new Map(); // One for each request, so that requests never see each other.
  for (;;) {
    const turn = await world("/v1/turns");
    if (!turn) continue;
    for (const request of conversations.keys()) {
      if (!turn.open_requests.includes(request)) conversations.delete(request);
    }
    const [request] = turn.requests;
    const messages = conversations.get(request) ?? [{ role: "system", content: briefing.instructions }];
    conversations.set(request, messages);
    messages.push({ role: "user", content: promptFor(turn) });

    const ending = { turn: turn.turn, receipt: { calls: [], tools: [] } };
    await act(turn.turn, messages, tools, ending.receipt).catch((error) => (ending.error = error.message));
    await world("/v1/turns/end", ending);
  }
}

try {
  await live();
} catch (error) {
  if (error.status !== 410) throw error; // 410: the world is closing.
}
