// EventSource hides why a request failed, and doesn't notice a dead link, so streams are read by fetch.

const silenceLimit = 15000;

// follow reads a view's events until the returned function is called, and reconnects by itself.
// It calls on.view, on.problem and on.clock with their data, and on.lost with the cause.
export function follow(url, on) {
  let stopped = false, request, retry, failures = 0;
  async function connect() {
    request = new AbortController();
    try {
      await read(url, request, (event, data) => {
        failures = 0;
        if (!stopped) on[event]?.(data);
      });
      failures ||= -1; // A stream ends with its ticket, and the next one follows at once.
    } catch (error) {
      if (!stopped) on.lost(error.status ?? {message: 'nothing answers here. Is the command that printed this address still running?'});
    }
    if (!stopped) retry = setTimeout(connect, ++failures ? Math.min(250 * 2 ** failures, 5000) * (0.5 + Math.random() / 2) : 100);
  }
  connect();
  return () => {
    stopped = true;
    clearTimeout(retry);
    request.abort();
  };
}

async function read(url, request, handle) {
  let watchdog;
  const alive = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => request.abort(), silenceLimit);
  };
  try {
    alive();
    const response = await fetch(url, {headers: {Accept: 'text/event-stream'}, signal: request.signal});
    if (!response.ok) throw Object.assign(new Error(response.statusText), {status: await statusOf(response)});
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = '', chunk; !(chunk = await reader.read()).done;) {
      alive();
      const events = (rest + chunk.value).split('\n\n');
      rest = events.pop();
      for (const event of events) {
        const [, name, data] = event.match(/^event: (\w+)\ndata: (.*)$/s);
        handle(name, JSON.parse(data));
      }
    }
  } finally {
    clearTimeout(watchdog);
  }
}

async function statusOf(response) {
  const text = await response.text();
  return response.headers.get('Content-Type')?.includes('json') ? JSON.parse(text) : {code: response.status, message: text};
}
