// All that a page shows is in its address: #/PAGE/ARGUMENT...?QUERY

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function route() {
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const [page, ...args] = path.split('/').map(decode);
  return {page: page || 'overview', args, query: Object.fromEntries(new URLSearchParams(search))};
}

export const encode = query => new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();

export function href(path, query = {}) {
  return `#/${path.map(encodeURIComponent).join('/')}${encode(query) && `?${encode(query)}`}`;
}

// here is this page's address with another query.
export function here(changes) {
  const {page, args, query} = route();
  return href([page, ...args], {...query, ...changes});
}

export const contextHref = (namespace, name) => href(['context', namespace, name]);
export const traceHref = id => href(['trace', id]);
