import {h} from '../lib/dom.js';
import {count, uncited} from '../lib/format.js';
import {contextHref, href} from '../lib/route.js';
import {command, contextName, icon, tones, traceLink} from './bits.js';

export const offendingValue = ({value}) => h('code.offending', value == null ? 'not set' : value || '""');

// findingRow is a finding in a list. It leads to the page that has the fix.
export function findingRow(finding) {
  const {namespace, context, constraint, values = []} = finding, tone = tones[finding.severity];
  return h('a.finding-row', {href: context ? contextHref(namespace, context) : href(['units']), 'data-item': ''},
    icon(tone),
    h('',
      h('.title', context ? contextName({namespace, name: context}) : h('span.name', finding.source), h('span.layer', {class: finding.layer}, finding.layer)),
      h('p', finding.summary),
      constraint && h('p.versus', values.map(offendingValue), h('span.muted', values.length > 1 ? 'fail' : 'fails'), h('code', constraint))),
    h('span.go', finding.fixes ? 'See the fix' : 'Open', icon('next')));
}

// findings shows each with its constraint, what fails it and the ways out.
export const findings = list => list.length > 0 && h('.findings', list.map(diagnosis));

function diagnosis(finding) {
  const [fix, ...others] = finding.fixes ?? [], tone = tones[finding.severity];
  return h('section.card.diagnosis', {class: tone},
    h('header', icon(tone), h('', h('h2', finding.summary), h('p.muted', uncited(finding.detail))), traceLink(finding.traceId)),
    (finding.constraint || fix) && h('.parts', {class: finding.constraint && 'three'},
      finding.constraint && [
        h('.part.constraint', h('.label', 'Constraint'), h('code', finding.constraint), h('p.note', `${finding.source}, ${finding.field}`)),
        h('.part.values', h('.label', 'Offending value'), (finding.values ?? []).map(value => h('',
          offendingValue(value), h('p.note', value.pods ? `${count(value.pods, 'pod')}, as in ${value.workload}` : value.workload)))),
      ],
      fix && h('.part.fix', h('.label', 'Fix'), wayOut(fix),
        others.length > 0 && h('details', h('summary', count(others.length, 'other way')), others.map(wayOut)))));
}

const wayOut = fix => h('.way', h('p', fix.text), fix.command && command(fix.command));
