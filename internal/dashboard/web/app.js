import {h, render} from './lib/dom.js';
import {setClock} from './lib/format.js';
import {help, listenToKeys, showHelp} from './lib/keys.js';
import {follow} from './lib/live.js';
import {encode, href, route, traceHref} from './lib/route.js';
import {showTips} from './lib/tip.js';
import context from './pages/context.js';
import overview from './pages/overview.js';
import pools from './pages/pools.js';
import search from './pages/search.js';
import sites from './pages/sites.js';
import trace from './pages/trace.js';
import traces from './pages/traces.js';
import units from './pages/units.js';
import {command, empty, icon} from './parts/bits.js';

const pages = new Map(Object.entries({overview, context, units, pools, traces, trace, sites, search}));
const tabs = {overview: 'Overview', units: 'Units', pools: 'Pools', traces: 'Traces', sites: 'Sites'};

// data is the page's latest view. problem is why the server gives none, and lost why it can't be reached.
let at, url, stop, data, problem, lost, user;

function navigate() {
  const before = at;
  at = route();
  if (href([at.page, ...at.args]) !== (before && href([before.page, ...before.args]))) {
    data = problem = undefined;
    scrollTo(0, 0);
    if (before && document.activeElement.id !== 'search') document.querySelector('main').focus({preventScroll: true});
  }
  const [view, query = {}] = pages.get(at.page)?.api(at) ?? [];
  // A hidden tab gives up its connection, as a browser has only six to one host. The overview's title goes on counting.
  const resting = document.hidden && (data || problem) && !pages.get(at.page).liveTitle;
  const wanted = view && !resting ? `api/${view}?${encode(query)}` : undefined;
  if (wanted !== url || !(data || problem)) {
    stop?.();
    url = wanted;
    stop = url && follow(url, {
      view(next) {
        update(next);
        shownQuery = at.query.q;
        if (opening) openFirstResult();
      },
      problem: status => update(status.code >= 500 ? data : undefined, status),
      lost: status => update(data, problem, status),
      clock: setClock,
    });
  }
  draw();
}

function update(...state) {
  [data, problem, lost] = state;
  document.hidden && !lost ? navigate() : draw();
}

function draw() {
  const page = pages.get(at.page), trouble = lost ?? problem;
  document.title = `${page?.title(at, data) ?? 'Not found'} · USC`;
  render(document.getElementById('app'),
    h('button.button.skip', {onclick: () => document.querySelector('main').focus()}, 'Skip to the page'),
    topBar(page),
    h('.banner', {role: 'status'}, data && trouble && [icon('warn'), h('span', h('b', 'Reconnecting, so this page may be out of date: '), trouble.message)]),
    h('main', {tabindex: -1, class: data && trouble && 'stale', 'aria-busy': String(Boolean(page && !data && !trouble))},
      h('.page', {key: [at.page, ...at.args].join('/')}, !page ? failure({code: 404, message: 'The dashboard has no such page.'}) : data ? page.draw(data, at) : trouble ? failure(trouble) : h('.loading', 'Loading'))),
    help);
}

function failure({code, message}) {
  const [symbol, title, next] = {
    403: ['lock', 'You may not see this', 'It appears by itself once a role gives you that right.'],
    404: ['search', 'Not found', h('a', {href: href([])}, 'Go to the overview')],
    400: ['search', 'That address is incomplete', h('a', {href: href([])}, 'Go to the overview')],
  }[code] ?? ['warn', 'The dashboard can\'t be reached', ['It keeps trying. To check the installation:', command('kubectl usc doctor')]];
  return h('section.card', {role: 'alert'}, empty(symbol, title, message, h('span.next', next)));
}

const topBar = page => h('header.top',
  h('a.brand', {href: href([])}, h('img', {src: 'icon.svg', alt: '', width: 22, height: 22}), 'USC'),
  h('nav', {'aria-label': 'Pages'}, Object.entries(tabs).map(([tab, label]) =>
    h('a', {href: href(tab === 'overview' ? [] : [tab]), 'aria-current': page?.tab === tab && 'page'}, label))),
  h('label.search', icon('search'), h('input', {
    id: 'search', placeholder: 'Name, uscid or trace-id', 'aria-label': 'Search', autocomplete: 'off', maxlength: 200, value: at.page === 'search' ? at.query.q : '',
    oninput: event => find(event.target.value.trim()),
    onkeydown: event => { if (event.key === 'Enter') openFirstResult(); },
  }), h('kbd', '/')),
  h('span.live', {class: lost && 'lost', 'data-tip': user && `Reading with the rights of ${user}`}, lost ? 'Offline' : 'Live'),
  h('button.tool', {id: 'theme', 'aria-label': 'Switch between dark and light', 'data-tip': 'Dark or light', onclick: toggleTheme}, icon('theme')),
  h('button.tool.wide-only', {'aria-label': 'Keyboard shortcuts', 'data-tip': 'Keyboard shortcuts', onclick: showHelp}, icon('keys')));

let typing, shownQuery, opening;

// Enter can come before the results of what was typed.
function openFirstResult() {
  const input = document.getElementById('search');
  opening = document.activeElement === input && (at.page !== 'search' || shownQuery !== input.value.trim());
  if (opening || document.activeElement !== input) return;
  input.blur();
  document.querySelector('[data-item]')?.click();
}

function find(text) {
  opening = false;
  const id = text.match(/^(?:00-)?([0-9a-f]{32})(?:-[0-9a-f]{16}-[0-9a-f]{2})?$/i)?.[1];
  clearTimeout(typing);
  typing = setTimeout(() => location[at.page === 'search' ? 'replace' : 'assign'](id ? traceHref(id.toLowerCase()) : href(['search'], {q: text})), 80);
}

function toggleTheme() {
  const root = document.documentElement, dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.theme = root.dataset.theme = dark ? 'light' : 'dark';
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
addEventListener('hashchange', navigate);
document.addEventListener('visibilitychange', navigate);
setInterval(() => document.hidden || draw(), 1000); // Ages and countdowns move without news.
listenToKeys(toggleTheme);
showTips();
navigate();
fetch('api/session').then(response => response.json()).then(session => { user = session.user; }, () => {});
