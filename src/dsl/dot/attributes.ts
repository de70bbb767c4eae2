/** Typed reading of attributes. A value that does not fit is a mistake, never a default. */

import { parseDuration } from '../../common/duration.ts';
import { didYouMean, preview } from '../../common/text.ts';
import type { Findings } from '../load/findings.ts';
import type { Attributes } from './digraph.ts';
import { DotSyntaxError, offsetInside, type Word } from './scanner.ts';

const FLAGS = new Map(Object.entries({ true: true, yes: true, 1: true, false: false, no: false, 0: false }));
const DECIMAL = /^-?(\d+\.?\d*|\.\d+)$/;

export class AttributeReader {
  /** The keys of the attributes that have been read. */
  readonly used = new Set<Word>();

  constructor(
    readonly attributes: Attributes,
    /** Of the node, edge or graph that has them. */
    private readonly offset: number,
    readonly findings: Findings,
  ) {}

  /** Where an attribute's value is written, or the character at `index` of it. */
  at(name?: string, index?: number): number {
    const value = name === undefined ? undefined : this.attributes.get(name)?.value;
    if (value === undefined) return this.offset;
    return index === undefined ? value.offset : offsetInside(this.findings.source.text, value, index);
  }

  raw(name: string): string | undefined {
    const attribute = this.attributes.get(name);
    if (attribute) this.used.add(attribute.key);
    return attribute?.value.text;
  }

  /** As in Graphviz, an empty value cancels a default. */
  text(name: string): string | undefined {
    const text = this.raw(name);
    return text?.trim() ? text : undefined;
  }

  list(name: string): string[] | undefined {
    return this.raw(name)
      ?.split(',')
      .map((entry) => entry.trim())
      .filter(Boolean);
  }

  flag(name: string): boolean | undefined {
    return this.read(name, 'true, yes, 1, false, no or 0', (text) => FLAGS.get(text.toLowerCase()));
  }

  integer(name: string, least: number): number | undefined {
    const fits = (text: string) => /^\d{1,15}$/.test(text) && Number(text) >= least;
    return this.read(name, `a whole number of at least ${least}`, (text) => (fits(text) ? Number(text) : undefined));
  }

  decimal(name: string, wanted: string, fits: (value: number) => boolean): number | undefined {
    const isNumber = (text: string) => DECIMAL.test(text) && Number.isFinite(Number(text));
    return this.read(name, wanted, (text) => (isNumber(text) && fits(Number(text)) ? Number(text) : undefined));
  }

  /** In milliseconds. */
  duration(name: string): number | undefined {
    const wanted = 'seconds above 0, or a duration such as 300ms, 90s, 15m or 2h';
    return this.read(name, wanted, (text) => parseDuration(text.replace(/^\./, '0.')) || undefined);
  }

  oneOf<T extends string>(name: string, values: readonly T[]): T | undefined {
    return this.read(name, `one of ${values.join(', ')}`, (text) => values.find((value) => value === text), values);
  }

  read<T>(name: string, wanted: string, parse: (text: string) => T | undefined, near: readonly string[] = []) {
    const text = this.text(name)?.trim();
    const value = text === undefined ? undefined : parse(text);
    if (text !== undefined && value === undefined) {
      this.findings.error(
        this.at(name),
        `'${name}' must be ${wanted}, not ${preview(text, 60)}.${didYouMean(text, near)}`,
      );
    }
    return value;
  }

  /** Reads a value that has a syntax of its own, and reports a mistake at its place inside the value. */
  parsed<T>(name: string, parse: (text: string) => T): T | undefined {
    const text = this.text(name);
    try {
      return text === undefined ? undefined : parse(text);
    } catch (error) {
      if (!(error instanceof DotSyntaxError)) throw error;
      this.findings.error(this.at(name, error.offset), `'${name}' cannot be read. ${error.message}`);
      return undefined;
    }
  }
}

/** The attributes of Graphviz that only affect a drawing. */
const DRAWING = new Set(
  `_background area arrowhead arrowsize arrowtail bb beautify bgcolor center charset class cluster clusterrank color
  colorscheme comment compound concentrate constraint Damping decorate defaultdist dim dimen dir diredgeconstraints
  distortion dpi edgehref edgetarget edgetooltip edgeURL epsilon esep fillcolor fixedsize fontcolor fontname fontnames
  fontpath fontsize forcelabels gradientangle group head_lp headclip headhref headlabel headport headtarget headtooltip
  headURL height href id image imagepath imagepos imagescale inputscale K label label_scheme labelangle labeldistance
  labelfloat labelfontcolor labelfontname labelfontsize labelhref labeljust labelloc labeltarget labeltooltip labelURL
  landscape layer layerlistsep layers layerselect layersep layout len levels levelsgap lhead lheight linelength lp ltail
  lwidth margin maxiter mclimit mindist minlen mode newrank nodesep nojustify normalize notranslate nslimit nslimit1
  oneblock ordering orientation outputorder overlap overlap_scaling overlap_shrink pack packmode pad page pagedir
  pencolor penwidth peripheries pin pos quadtree quantum radius rank rankdir ranksep ratio rects regular remincross
  repulsiveforce resolution root rotate rotation samehead sametail samplepoints scale searchsize sep shape shapefile
  showboxes sides size skew smoothing sortv splines start style stylesheet tail_lp tailclip tailhref taillabel tailport
  tailtarget tailtooltip tailURL target TBbalance tooltip truecolor URL vertices viewport voro_margin width xdotversion
  xlabel xlp z`.split(/\s+/),
);

/** Warns of each attribute that is neither used nor about drawing. A default is used if any node or edge uses it. */
export function warnOfUnused(readers: AttributeReader[], known: readonly string[], where: string): void {
  const written = new Set(readers.flatMap(({ attributes }) => [...attributes.values()].map(({ key }) => key)));
  for (const { used } of readers) for (const key of used) written.delete(key);
  for (const { text: name, offset } of written) {
    if (DRAWING.has(name)) continue;
    const why = known.includes(name) ? ` It has no meaning on this ${where}.` : didYouMean(name, known);
    readers[0]?.findings.add('warning', offset, `The attribute '${name}' is ignored.${why}`);
  }
}
