import {h} from '../lib/dom.js';
import {now, permille, span, time, uncited, words} from '../lib/format.js';
import {here} from '../lib/route.js';
import {badge, icon, meter, tones, traceLink, when} from './bits.js';
import {curves, tally} from './curves.js';

const stepTones = {Passed: 'good', Current: 'busy', Stopped: 'bad'};

export const phase = release => badge(tones[release.phase] ?? 'busy', words(release.phase || 'Starting'));
export const versions = ({stable, candidate}) => h('span.versions', stable && [h('code', stable), h('span.muted', '→')], h('code.candidate', candidate));

// progress is a release's steps at a glance.
export const progress = ({step, stepCount}) => h('.progress', {role: 'img', 'aria-label': `Step ${step} of ${stepCount}`},
  Array.from({length: stepCount}, (_, i) => h('i', {class: i + 1 < step ? 'passed' : i + 1 === step && 'current'})));

export function release(r) {
  const {evidence} = r;
  return h('.body',
    h('.summary', versions(r), h('span.muted', 'started ', when(r.started)), traceLink(r.traceId)),
    h('ol.steps', r.steps.map(s => step(s, r)), ending(r)),
    (r.curve || evidence) && h('.judgement',
      h('', h('.label', 'Error rate of sampled calls'), r.curve ? curves(r) : h('p.unused', 'The curves begin once both versions get calls.')),
      evidence && h('.verdict',
        h('.label', 'Verdict'), badge(tones[evidence.verdict], words(evidence.verdict), evidence.message),
        tally('candidate', evidence.candidate), tally('stable', evidence.stable))),
    h('p.message', uncited(r.message)));
}

function step(s, r) {
  const observing = s.state === 'Current' && r.stage === 'Observing' && r.since, elapsed = observing ? now() - time(r.since) : 0, lasts = 1000 * (s.seconds ?? 0);
  const terms = [lasts > 0 && span(lasts), s.approval && 'approval', s.gate && 'gate', s.mirror && 'mirror', s.units?.join(', ')].filter(Boolean).join(' · ');
  const notes = {
    Passed: s.passed?.approved ? 'approved' : 'passed', Stopped: 'stopped here', Skipped: 'not taken', Upcoming: terms,
    Current: !observing ? words(r.stage).toLowerCase() : elapsed < lasts ? `${span(lasts - elapsed)} left` : words(r.reason || 'waiting').toLowerCase(),
  };
  return stepBox(s.state, permille(s.permille), notes[s.state], s.state === 'Current' ? observing && (lasts ? elapsed / lasts : 1) : 1,
    [terms, s.passed?.evidence.message].filter(Boolean).join('\n'));
}

function ending({phase: is, stage}) {
  if (stage === 'HandingOver') return stepBox('Current', '100%', 'handing over', 0.5);
  if (is === 'Promoted') return stepBox('Passed', '100%', 'promoted', 1);
  return is === 'Progressing' || is === 'Paused' ? stepBox('Upcoming', '100%', 'promotion', 1) : stepBox('Skipped', '100%', 'not taken', 1);
}

const stepBox = (state, weight, note, done, tip) => h('li', {class: state, 'data-tip': tip || null, 'aria-current': state === 'Current' && 'step'},
  meter(done), h('b', weight, stepTones[state] && icon(stepTones[state])), h('.note', note));

export const history = (lines, shown) => h('.rows', lines.map(line => h('a.row', {href: here({release: line.name}), 'data-item': '', 'aria-current': line.name === shown && 'true'},
  h('.grow', h('.title', versions(line), phase(line)), h('p.note', uncited(line.message))), h('span.note', when(line.started)))));
