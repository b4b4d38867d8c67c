import type { Card, Scene } from "./cards.ts";
import { html, type Markup } from "./markup.ts";
import { PICTURE_STYLES } from "./styles.ts";

const CARD = { width: 228, height: 62 };
const GAP = 14;
const STEP = { x: CARD.width + GAP, y: CARD.height + GAP };
/** Of the monospaced type, so that text can be cut to fit with no browser to measure it. */
const CHARACTER = 7.3;

/** The cluster as an SVG that also stands alone: the way in at the top, then a grid of server groups and zones. */
export function topologyMarkup(scene: Scene): Markup {
  const { outside, router, floatingIP, network, endpoint, bastion, zones, bands } = scene;
  // A zone gets as many columns as it can fill, within a picture that is three to six cards wide.
  const fullest = Math.max(1, ...bands.flatMap(({ cells }) => cells.map((cell) => cell.length)));
  const perZone = Math.min(fullest, Math.max(1, Math.floor((fullest > 6 ? 6 : 3) / (zones.length || 1))));
  const across = Math.max(3, zones.length * perZone);
  const width = across * STEP.x + 5 * GAP;
  const [left, middle, right] = [3 * GAP, (width - CARD.width) / 2, width - 3 * GAP - CARD.width];
  const zoneX = (index: number): number => left + ((across - zones.length * perZone) / 2 + index * perZone) * STEP.x;

  const top = GAP + (outside || router || floatingIP ? STEP.y + GAP : 0);
  const endpointY = top + 2.5 * GAP;
  const zonesY = endpointY + STEP.y + GAP;
  let y = zonesY + 10;
  const rows = bands.map(({ title, cells }) => {
    const bandY = y;
    const height = 2 * GAP + Math.ceil(Math.max(...cells.map((cell) => cell.length)) / perZone) * STEP.y;
    y += height + GAP;
    const cards = cells.map((cell, zone) =>
      cell.map((each, index) =>
        card(each, zoneX(zone) + (index % perZone) * STEP.x, bandY + 2 * GAP + Math.floor(index / perZone) * STEP.y),
      ),
    );
    return html`<rect class="band" x="${2 * GAP}" y="${bandY}" width="${width - 4 * GAP}" height="${height}" rx="8"/>
<text class="aside" x="${left}" y="${bandY + 18}">${fit(title, width - 6 * GAP)}</text>\n${cards}`;
  });

  const level = GAP + CARD.height / 2;
  const links = [
    outside && `M${left + CARD.width} ${level}H${floatingIP ? middle : router ? right : left + CARD.width}`,
    outside && floatingIP && router && `M${middle + CARD.width} ${level}H${right}`,
    floatingIP && `M${width / 2} ${GAP + CARD.height}V${endpointY}`,
    router && `M${right + CARD.width / 2} ${GAP + CARD.height}V${top}`,
    outside && !router && `M${left + CARD.width / 2} ${GAP + CARD.height}V${top}`,
    bands.length > 0 && `M${width / 2} ${endpointY + CARD.height}V${zonesY + 10}`,
  ];
  const height = y + GAP;
  return html`<svg xmlns="http://www.w3.org/2000/svg" width="${width}" viewBox="0 0 ${width} ${height}" style="max-width: ${1.2 * width}px" role="group" aria-label="Topology">
<style>${PICTURE_STYLES}</style>
<rect class="paper" width="${width}" height="${height}" rx="10"/>
<g class="${network.tone}"><rect class="frame" x="${GAP}" y="${top}" width="${width - 2 * GAP}" height="${y - top}" rx="10"/>
<text class="name" x="${left}" y="${top + 24}">${fit(network.name, CARD.width)}</text>
<text class="aside" x="${left}" y="${top + 40}">${fit(`network ${network.detail}`, CARD.width)}</text>
<text class="tone" x="${left}" y="${top + 56}">${network.state}</text></g>
<path class="link" d="${links.filter(Boolean).join("")}"/>
${outside && card(outside, left, GAP)}${floatingIP && card(floatingIP, middle, GAP)}${router && card(router, right, GAP)}
${card(endpoint, middle, endpointY)}${bastion && card(bastion, right, endpointY)}
${zones.map((zone, index) => html`<text class="aside" x="${zoneX(index)}" y="${zonesY}">${fit(zone ? `zone ${zone}` : "any zone", CARD.width / 2)}</text>`)}
${rows}</svg>`;
}

function card({ name, detail, state, tone, note }: Card, x: number, y: number): Markup {
  const room = CARD.width - 20;
  return html`<g class="card ${tone}" transform="translate(${x} ${y})" tabindex="0" role="img">
<title>${[name, detail, state, note].filter(Boolean).join(", ")}</title>
<rect width="${CARD.width}" height="${CARD.height}" rx="6"/>
<text class="name" x="10" y="19">${fit(name, room)}</text>
<text class="aside" x="10" y="36">${fit(detail, room * 1.08)}</text>
<text class="tone" x="10" y="52">${fit(state, room * 1.08)}</text></g>\n`;
}

/** Cuts from the middle, since machines' names differ at the end. */
function fit(text: string, width: number): string {
  const characters = [...text];
  const half = Math.floor((width / CHARACTER - 1) / 2);
  if (characters.length <= 2 * half + 1) return text;
  return [...characters.slice(0, half), "…", ...characters.slice(-half)].join("");
}
