import {h} from '../lib/dom.js';
import {count, goDuration, now, number, span, sum, time} from '../lib/format.js';
import {contextHref, here} from '../lib/route.js';
import {badge, card, empty, filter, heading, meter, more, stat, table, tones, traceLink, when} from '../parts/bits.js';

const lag = site => site.since && site.state !== 'Synced' ? Math.max(now() - time(site.since), 0) : 0;

export default {
  tab: 'sites',
  api: ({query}) => ['sites', {q: query.q, site: query.site}],
  title: () => 'Edge sites',
  draw({states, sites = [], matching}, {query}) {
    const {Synced = 0, Behind = 0, Offline = 0, '': unseen = 0} = states, opened = sites.find(site => site.name === query.site);
    const title = heading('Edge sites', 'How far each site\'s rules may be behind the centre\'s');
    if (sum(Object.values(states), n => n) === 0) {
      return [title, h('section.card', empty('quiet', 'No edge sites yet', 'An EdgeSite names a cluster that runs usc-slim, and the contexts that it gets. It keeps scheduling when its link is down.'))];
    }
    return [
      title,
      h('section.card.stats',
        stat('Synced', number(Synced), 'acknowledge every change'), stat('Behind', number(Behind), 'connected, and slow to answer', Behind > 0 && 'warn'),
        stat('Offline', number(Offline), 'deciding from their cache', Offline > 0 && 'bad'), stat('Never connected', number(unseen), 'waiting for usc-slim to start')),
      opened && decisions(opened),
      card('Sites', filter('Filter by name', query.q), sites.length > 0 ? list(sites) : empty('search', 'No site matches'), more(sites.length, matching, 'match: filter to find them')),
    ];
  },
};

function list(sites) {
  const longest = Math.max(60000, ...sites.map(lag));
  const grant = ({namespace, names}) => `${namespace}/${!names ? '*' : names.length === 1 ? names[0] : `{${names.join(', ')}}`}`;
  return table('sites', ['Site', 'State', 'Lag', 'Contexts', 'Offline decisions'], sites.map(site => [
    h('a.name', {href: here({site: site.name}), 'data-item': '', onclick: () => scrollTo(0, 0)}, site.name),
    badge(tones[site.state] ?? 'quiet', site.state ?? 'Never connected', [site.message, site.replica && `Served by ${site.replica}`].filter(Boolean).join('\n')),
    lag(site) ? h('.timed', h('span', span(lag(site))), meter(lag(site) / longest, `var(--${tones[site.state]}-fill)`)) : h('span.muted', site.state ? 'Current' : '–'),
    h('code', site.grants?.map(grant).join(', ') || 'none'), number(site.offline),
  ]));
}

const decisions = site => card([site.name, h('span.muted.about', `${count(site.offline, 'decision')} made offline`)], h('a', {href: here({site: null})}, 'Close'),
  site.message && h('p.unused', site.message),
  site.decisions ? table('decisions', ['Pod', 'Context', 'Answer', 'Age of the rules', 'Trace', 'When'], site.decisions.map(d => [
    d.pod, h('a', {href: contextHref(d.namespace, d.context)}, `${d.namespace} / ${d.context}`),
    d.refusal ? h('span.bad', d.refusal) : `${number(d.allowed ?? 0)} of ${count(d.nodes ?? 0, 'node')} allowed`,
    d.rulesAge ? span(goDuration(d.rulesAge)) : '–', traceLink(d.traceparent.split('-')[1]), when(d.time),
  ])) : h('p.unused', 'It has reported none. Those that it makes without a link arrive when it returns.'));
