// Pages are trees of h(), patched into the document, so that focus and selection survive a live
// update. Text only ever becomes text nodes and attribute values.

const svgTags = new Set(['svg', 'path', 'line']);

// h('a.row.bad', {href}, child, ...) describes an element. The properties may be left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const given = rest[0]?.constructor === Object && !rest[0].tag ? rest.shift() : {};
  const props = {...given, class: [...classes, given.class].filter(Boolean).join(' ') || null};
  // An absent child keeps its place, so that its siblings keep their elements.
  return {tag: tag || 'div', props, children: rest.flat(2).map(child => child?.tag ? child : child || child === 0 ? String(child) : '')};
}

const drawn = new WeakMap();

// memo draws a large part again only when its data or its variant has changed.
export function memo(data, variant, draw) {
  if (!drawn.has(data) || drawn.get(data).variant !== variant) drawn.set(data, {variant, tree: draw()});
  return drawn.get(data).tree;
}

export function render(parent, ...children) {
  patch(parent, h('', ...children), true);
}

function patch(element, next, onlyChildren) {
  const old = element.tree ?? {props: {}, children: []};
  if (old === next) return;
  element.tree = next;
  if (!onlyChildren) setProps(element, old.props, next.props);
  let node = element.firstChild;
  for (const child of next.children) {
    const following = node?.nextSibling;
    if (child.tag ? node?.tree?.tag !== child.tag || node.tree.props.key !== child.props.key : node?.nodeType !== Node.TEXT_NODE) {
      node ? node.replaceWith(create(child)) : element.append(create(child));
    } else if (child.tag) {
      patch(node, child);
    } else if (node.data !== child) {
      node.data = child;
    }
    node = following;
  }
  for (let following; node; node = following) {
    following = node.nextSibling;
    node.remove();
  }
}

function create(tree) {
  if (!tree.tag) return document.createTextNode(tree);
  const element = svgTags.has(tree.tag) ? document.createElementNS('http://www.w3.org/2000/svg', tree.tag) : document.createElement(tree.tag);
  patch(element, tree);
  return element;
}

function setProps(element, old, next) {
  for (const name in {...old, ...next}) {
    const value = next[name];
    if (name === 'value') {
      if (document.activeElement !== element) element.value = value ?? '';
    } else if (value === old[name] || name === 'key') {
      continue;
    } else if (name === 'style') {
      // The content security policy forbids the style attribute.
      for (const property in {...old.style, ...value}) element.style.setProperty(property, value?.[property] ?? '');
    } else if (name.startsWith('on')) {
      element[name] = value;
    } else if (value == null || value === false) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value);
    }
  }
}
