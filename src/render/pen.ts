import { fit } from './layout.ts';
import { type Arrow, type Box, type Frame, LINE_COLUMNS, type Picture, type Shape } from './picture.ts';

/** Draws into one frame of a picture, for the steps of one file. */
export class Pen {
  private constructor(
    readonly picture: Picture,
    private readonly frame: Frame,
    private readonly file: string,
    private readonly count: { boxes: number },
  ) {}

  static open(title: string, file: string): Pen {
    const picture: Picture = { title: fit(title, 2 * LINE_COLUMNS), boxes: [], frames: [], arrows: [] };
    return new Pen(picture, picture, file, { boxes: 0 });
  }

  get drawn(): number {
    return this.count.boxes;
  }

  box(shape: Shape, lines: (string | false | undefined)[], path?: string, file = this.file): Box {
    const texts = lines.flatMap((line) => (line ? fit(line, LINE_COLUMNS) : []));
    const box: Box = { id: ++this.count.boxes, shape, lines: texts, step: path === undefined ? path : { path, file } };
    this.frame.boxes.push(box);
    return box;
  }

  arrow(from: Box, to: Box, label?: string, style?: Pick<Arrow, 'isDashed'>): void {
    this.picture.arrows.push({ from, to, label: label ? fit(label, LINE_COLUMNS) : undefined, ...style });
  }

  /** A pen for a new frame inside this one. */
  framed(title: string, file = this.file): Pen {
    const frame: Frame = { title: fit(title, LINE_COLUMNS), boxes: [], frames: [] };
    this.frame.frames.push(frame);
    return new Pen(this.picture, frame, file, this.count);
  }
}
