import {h} from '../lib/dom.js';
import {count, number, percent} from '../lib/format.js';
import {contextHref, here, href} from '../lib/route.js';
import {bar, card, command, contextName, empty, filter, heading, icon, more, stat} from '../parts/bits.js';
import {contextTable} from '../parts/contexts.js';
import {findingRow} from '../parts/findings.js';
import {progress, versions} from '../parts/release.js';
import {traceRows} from '../parts/traces.js';

export default {
  tab: 'overview',
  liveTitle: true,
  api: ({query}) => ['overview', {q: query.q, health: query.health, page: query.page}],
  title: (_, data) => data?.attention ? `(${data.attention}) Overview` : 'Overview',
  draw(data, {query}) {
    if (data.contexts === 0) return h('section.card', nothing(data.limited));
    return [
      heading(headline(data), data.limited ? 'In the namespaces where you may list contexts' : 'In all namespaces'),
      stats(data),
      h('.with-side',
        h('.stack', attention(data, query.findings), contexts(data, query)),
        h('.stack',
          data.running && card('Releases under way', h('span.note', number(data.releasing)), h('.rows', data.running.map(running)), more(data.running.length, data.releasing, 'are under way')),
          card('Recent decisions', h('a', {href: href(['traces'])}, 'All traces'), traceRows(data.traces)))),
    ];
  },
};

function headline({health, contexts: all, attention: findings}) {
  const troubled = health.failing + health.warning;
  if (troubled > 0) return `${number(troubled)} of ${count(all, 'context')} ${troubled === 1 ? 'needs' : 'need'} attention`;
  return findings > 0 ? 'Units need attention' : all === 1 ? 'The context is healthy' : `All ${number(all)} contexts are healthy`;
}

function stats({health, contexts: all, pods, refused, failing, unplaced}) {
  const wanted = pods + refused;
  return h('section.card.stats',
    stat('Healthy contexts', [number(health.healthy), h('small', ` of ${number(all)}`)],
      bar([[health.healthy, 'var(--good-fill)', `${health.healthy} healthy`], [health.warning, 'var(--warn-fill)', `${health.warning} with a warning`], [health.failing, 'var(--bad-fill)', `${health.failing} failing`]])),
    stat('Match rate', wanted ? percent(1 - failing / wanted) : '–', failing ? `${number(failing)} of ${count(wanted, 'pod')} failing a constraint` : `of ${count(wanted, 'pod')}`),
    stat('Refused', number(refused), 'pods that admission turns away', refused > 0 && 'bad'),
    stat('Waiting', number(unplaced), 'pods without a node', unplaced > 0 && 'warn'));
}

function attention({findings = [], attention: all, laggingSites: sites}, showAll) {
  if (all + sites === 0) return h('section.card', empty('good', 'Nothing needs you', 'Refused pods, failed constraints, broken routes and releases that wait would show here.'));
  const shown = findings.slice(0, showAll ? Infinity : 5);
  return card('Needs attention', h('span.note', 'Worst first'),
    h('.rows', shown.map(findingRow), sites > 0 && laggingSites(sites)),
    shown.length < findings.length ? h('a.more', {href: here({findings: 'all'})}, `Show more of the ${number(all)}`) : more(shown.length, all, 'are in the list of contexts'));
}

const laggingSites = n => h('a.finding-row', {href: href(['sites']), 'data-item': ''},
  icon('warn'), h('', h('span.name', 'Edge sites'), h('p', `${count(n, 'site')} may be deciding by old rules`)), h('span.go', 'Open', icon('next')));

const running = row => h('a.row', {href: contextHref(row.namespace, row.name), 'data-item': ''},
  h('.grow', h('.title.apart', contextName(row), versions(row.release)), progress(row.release),
    h('p.note', `Step ${row.release.step} of ${row.release.stepCount} · ${row.release.weight || '0%'} of calls${row.release.phase === 'Paused' ? ' · paused' : ''}`)));

function contexts(data, query) {
  const choice = (health, label, n) => h('a', {href: here({health, page: null}), 'aria-current': (query.health ?? '') === health && 'true'}, label, h('span.muted', number(n)));
  const turn = (to, label) => h('a.button', {href: to >= 0 && to < data.pages ? here({page: to}) : null}, label);
  return card('Contexts',
    [h('nav.choices', {'aria-label': 'Health'}, choice('', 'All', data.contexts), choice('failing', 'Failing', data.health.failing), choice('warning', 'Warning', data.health.warning)), filter('Filter by name or uscid', query.q)],
    data.rows ? contextTable(data.rows) : empty('search', 'No context matches', h('a', {href: href([])}, 'Clear the filter')),
    data.pages > 1 && h('footer', h('span.note', `Page ${data.page + 1} of ${data.pages}, ${count(data.matching, 'context')}`), turn(data.page - 1, 'Previous'), turn(data.page + 1, 'Next')));
}

const nothing = limited => limited ?
  empty('lock', 'No context that you may see', 'The dashboard shows the namespaces in which you may list schedulingcontexts.usc.io. To check one:', command('kubectl auth can-i list usc -n NAMESPACE')) :
  empty('quiet', 'No contexts yet', 'A SchedulingContext says where a service runs and how its versions go live. This prints one for a Deployment:', command('kubectl usc init DEPLOYMENT -n NAMESPACE'));
