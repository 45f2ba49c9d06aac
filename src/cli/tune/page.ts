import { createHash } from 'node:crypto';
import { SCRIPT, STYLE } from './page-assets.js';
import type { Report, SetCost } from './report.js';
import type { Timeline } from './timeline.js';
import { COLUMNS, cells, introduction, remarks, WHOLE_SET } from './wording.js';

/** The table starts with this many of the costliest recognizers; the others are behind a switch. */
const SHOWN_RECOGNIZERS = 12;

function escapeHtml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function paragraph(lines: readonly string[]): string {
  return `<p>${lines.map(escapeHtml).join('<br>')}</p>`;
}

/** Holds differ a hundredfold, so the chart's scale is logarithmic. It ends at a power of two. */
function chartScale({ set, recognizers, budget }: Report): {
  percent: (bytes: number) => string;
  ticks: number[];
} {
  const largest = Math.max(
    4,
    budget?.bytes ?? 0,
    ...[set, ...recognizers].map(({ holdBytes }) => holdBytes.max),
  );
  const doublings = Math.ceil(Math.log2(largest));
  const step = Math.ceil(doublings / 7);
  return {
    percent: (bytes) => `${((Math.log1p(bytes) / Math.log1p(2 ** doublings)) * 100).toFixed(1)}%`,
    ticks: [
      0,
      ...Array.from({ length: Math.floor(doublings / step) + 1 }, (_, index) => 2 ** (index * step)),
    ],
  };
}

function costTable(report: Report): string {
  const { percent, ticks } = chartScale(report);
  const { budget } = report;
  const budgetLine = budget ? `<i class="budget" style="left:${percent(budget.bytes)}"></i>` : '';
  const row = (label: string, cost: SetCost, className: string): string => {
    const [name, ...figures] = cells(report, label, cost).map(escapeHtml);
    const bars = (['max', 'p99', 'mean'] as const).map(
      (statistic) => `<i class="${statistic}" style="width:${percent(cost.holdBytes[statistic])}"></i>`,
    );
    return `<tr class="${className}"><th scope="row">${name}${budget?.drop.includes(label) ? ' <em>drop</em>' : ''}</th>
<td class="chart"><div>${bars.join('')}${budgetLine}</div></td>${figures.map((cell) => `<td>${cell}</td>`).join('')}</tr>`;
  };
  const axis = ticks.map((tick) => `<span style="left:${percent(tick)}">${tick}</span>`).join('');
  const [first, ...headings] = COLUMNS.map((column) => `<th scope="col">${column}</th>`);
  const rows = report.recognizers.map((cost, index) =>
    row(cost.entity, cost, index < SHOWN_RECOGNIZERS || budget?.drop.includes(cost.entity) ? '' : 'minor'),
  );
  const showAll = `<label><input type="checkbox" id="all"> Show all ${rows.length} recognizers</label>`;
  return `<p class="legend"><span><i class="mean"></i>mean</span><span><i class="p99"></i>p99</span><span><i class="max"></i>max</span>
${budget ? '<span><i class="budget"></i>budget</span>' : ''}<span>Bytes held, on a logarithmic scale</span></p>
<div class="wide"><table><thead><tr>${first}<th class="chart" scope="col" aria-label="Bytes held"><div>${axis}</div></th>${headings.join('')}</tr></thead>
<tbody>${row(WHOLE_SET, report.set, 'set')}${rows.join('\n')}</tbody></table></div>${rows.length > SHOWN_RECOGNIZERS ? showAll : ''}`;
}

/** One file that loads nothing. Recorded text reaches the page only as JSON, and is shown only as text. */
export function renderPage(report: Report, timelines: readonly Timeline[]): string {
  const scriptHash = createHash('sha256').update(SCRIPT).digest('base64');
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${scriptHash}'">
<title>What each recognizer holds back</title>
<style>${STYLE}</style>
</head>
<body>
<h1>What each recognizer holds back</h1>
${paragraph(introduction(report))}
${costTable(report)}
${remarks(report).map(paragraph).join('\n')}
<h2>Frame by frame</h2>
<div class="controls">
<select id="recording" aria-label="Recording"></select>
<button id="previous">Previous</button><button id="next">Next</button><button id="play">Play</button>
<button id="largest">Largest hold</button><button id="finding">Next finding</button>
</div>
<svg id="holds" preserveAspectRatio="none" role="img" aria-label="Bytes held after each frame"><path></path><line></line></svg>
<input id="frame" type="range" min="0" aria-label="Frame">
<p id="status" aria-live="polite"></p>
<p class="legend"><span>released</span><mark>held</mark><b class="entity">redacted</b>
<span>Findings are blanked and tool arguments left out. All other text is as recorded.</span></p>
<div id="channels"></div>
<script type="application/json" id="timelines">${JSON.stringify(timelines).replaceAll('<', '\\u003c')}</script>
<script>${SCRIPT}</script>
</body>
</html>
`;
}
