import { html } from "./markup.ts";

/** The colours of the page and its picture. Each change, health and severity is a class that sets --tone. */
export const PICTURE_STYLES = html`
:root { --paper: #fff; --panel: #f6f8fa; --ink: #1f2328; --faint: #59636e; --line: #c3ccd5;
  --green: #1a7f37; --amber: #8a5d00; --violet: #8250df; --red: #cf222e; --blue: #0969da; }
@media (prefers-color-scheme: dark) {
  :root { --paper: #0d1117; --panel: #151b23; --ink: #e6edf3; --faint: #9ba4ae; --line: #3d444d;
    --green: #3fb950; --amber: #d29922; --violet: #b48cfa; --red: #ff6f66; --blue: #58a6ff; }
}
.unchanged, .unknown { --tone: var(--faint); }
.create, .healthy { --tone: var(--green); }
.update, .warning { --tone: var(--amber); }
.replace { --tone: var(--violet); }
.delete, .unhealthy, .error { --tone: var(--red); }
.note { --tone: var(--blue); }
svg { font: 12px ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace; }
svg text { fill: var(--ink); }
svg .name { font-weight: 700; }
svg .aside { fill: var(--faint); font-size: 11px; }
svg .tone { fill: var(--tone); font-size: 11px; }
svg .paper { fill: var(--paper); }
svg .card rect { fill: color-mix(in srgb, var(--tone) 9%, var(--paper)); stroke: var(--tone); }
svg .card.delete rect { stroke-dasharray: 5 3; }
svg .card:focus { outline: none; }
svg .card:focus rect { stroke: var(--blue); stroke-width: 3; }
svg .frame { fill: var(--panel); stroke: var(--tone); }
svg .band { fill: none; stroke: var(--line); stroke-dasharray: 4 4; }
svg .link { fill: none; stroke: var(--faint); }
`;

export const PAGE_STYLES = html`${PICTURE_STYLES}
:root { color-scheme: light dark; }
body { max-width: 68rem; margin: 0 auto; padding: 2rem 1.25rem 4rem; background: var(--paper); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin: 0; font-size: 1.75rem; }
h2 { margin: 2.5rem 0 .75rem; padding-bottom: .25rem; border-bottom: 1px solid var(--line); font-size: 1.2rem; }
p { margin: .25rem 0; }
a { color: var(--blue); }
:focus-visible { outline: 2px solid var(--blue); outline-offset: 2px; }
nav { display: flex; flex-wrap: wrap; gap: 1.25rem; margin-top: 1rem; }
summary { cursor: pointer; font-weight: 600; padding: .35rem 0; }
.faint { color: var(--faint); font-weight: 400; }
.tag { color: var(--tone); font-weight: 600; white-space: nowrap; }
.problem { margin: .75rem 0; padding: .25rem .75rem; border-left: 3px solid var(--tone); white-space: pre-wrap; }
pre { margin: .25rem 0; padding: .25rem .5rem; background: var(--panel); font-size: 13px; white-space: pre-wrap; }
pre span { color: var(--tone); }
.scroll { overflow-x: auto; }
.scroll > svg { display: block; width: 100%; min-width: 40rem; height: auto; margin: 0 auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .75rem .3rem 0; border-top: 1px solid var(--line); text-align: left; vertical-align: top; }
th { border-top: 0; color: var(--faint); font-weight: 500; }
details table { table-layout: fixed; min-width: 40rem; margin-bottom: .75rem; }
details th:nth-child(-n + 2) { width: 10rem; }
.track { position: relative; width: 100%; min-width: 12rem; height: .7rem; margin-top: .4rem; background: var(--panel); }
.track span { position: absolute; height: 100%; min-width: 2px; border-radius: 2px; background: var(--tone); }
#timeline td { padding-block: .1rem; }
#timeline th:last-child { width: 45%; }
#timeline:has(:checked) tr.unknown { display: none; }
`;
