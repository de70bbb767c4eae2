// The dashboard of an embedded worker, in Chromium. Its stored runs take minutes to make. QANAT_BENCH_PROJECT names a
// folder in which they are kept for the next time.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { connect } from '../dist/index.js';
import { launchBrowser } from '../test/support/browser.js';
import { CLI, ECHO, fanOut, pipeline, range, run, SANDBOX_OFF } from './lab.js';
import { alternate, bound, compare, inLanes, median, medianTime, report, show, time } from './measure.js';

const [RUNS, ITEMS] = [10_000, 100_000];
const READ = '{tool: {name: file__read, args: {path: note}}}';
/** 5,000 lines of 100 bytes. */
const WRITE = `{shell: {command: "seq -f '%099g' 5000 >&2"}}`;
const counted = (step) => fanOut(step, 50).replace('value: pipe', 'value: count(pipe)');

async function open(lab) {
  const root = process.env.QANAT_BENCH_PROJECT ?? lab.folder();
  mkdirSync(root, { recursive: true });
  writeFileSync(join(root, 'qanat.yaml'), SANDBOX_OFF);
  writeFileSync(join(root, 'note'), 'x');
  const cli = (...args) => run(process.execPath, [CLI, ...args], { cwd: root });
  lab.defer(() => cli('down'));
  const url = (await cli('ui')).trim();
  const qanat = await connect({ root });
  lab.defer(() => qanat.close());
  /** The same id twice is the same run. */
  const store = async (id, definition, input) => {
    const { status, data } = await qanat.run({ definition, input }, { id });
    if (status !== 'ok') throw new Error(JSON.stringify(data));
    return data.output;
  };
  const browser = await launchBrowser();
  lab.defer(() => browser.close());
  /** In a browser that has nothing in its cache. */
  const visit = async (path) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    const began = performance.now();
    await page.goto(url.replace('/#', `${path}#`), { waitUntil: 'commit' });
    return Object.assign(page, { began });
  };
  const timeUntil = async (path, selector) => {
    const times = [];
    while (times.length < 3) {
      const page = await visit(path);
      await shows(page, selector);
      times.push(performance.now() - page.began);
      await page.close();
    }
    return median(times);
  };
  return { root, url, qanat, store, visit, timeUntil };
}

/** It looks in each frame. Playwright's own waiting looks less and less often. */
const shows = (page, selector) =>
  page.evaluate(async (wanted) => {
    while (!document.querySelector(wanted)) await new Promise(requestAnimationFrame);
  }, selector);

/** The longest of 95% of the frames, while a list scrolls by a screen in each. */
const frameTime = (page, selector) =>
  page.evaluate(async (wanted) => {
    const [list, frames] = [document.querySelector(wanted), []];
    for (let last = await new Promise(requestAnimationFrame); frames.length < 120; ) {
      list.scrollTop += list.clientHeight;
      const now = await new Promise(requestAnimationFrame);
      frames.push(now - last);
      last = now;
    }
    return frames.sort((a, b) => a - b)[113];
  }, selector);

export async function dashboardRuns(lab) {
  const { root, url, store, timeUntil } = await open(lab);
  if (!existsSync(join(root, 'stored'))) {
    await inLanes(RUNS, 40, (index) => store(`stored-${index}`, pipeline(['transform: {value: "1"}'])));
    writeFileSync(join(root, 'stored'), '');
  }
  bound("the dashboard's first view, with 10,000 runs stored", await timeUntil('/', '.runs tbody tr'), 1000, 'ms');
  const script = await (await fetch(new URL('/assets/main.js', url))).text();
  bound('its script, compressed', gzipSync(script).length / 1000, 300, 'KB');
}

export async function dashboardItems(lab) {
  const { store, visit, timeUntil } = await open(lab);
  await store('items', counted(READ), { items: range(ITEMS) });
  const path = '/runs/items?step=steps[0]';
  bound('a run of 100,000 items shows its first items', await timeUntil(path, '.items a'), 2000, 'ms');
  const page = await visit(path);
  await shows(page, '.items a');
  bound('a frame while they scroll (95th percentile)', await frameTime(page, '.items'), 34, 'ms');
  const jump = async () => {
    await page.evaluate(() => document.querySelector('.items').scrollTo(0, 1e9));
    await shows(page, `.items a[href$="%5B${ITEMS - 1}%5D"]`);
  };
  report('a jump to the last of them', show(await time(jump)));
}

export async function dashboardLog(lab) {
  const { store, visit, timeUntil } = await open(lab);
  await store('log', counted(WRITE), { items: range(100) });
  bound('a log of 50 MB shows its first lines', await timeUntil('/runs/log', '.log .row'), 2000, 'ms');
  const page = await visit('/runs/log');
  await page.getByText('500,000 lines').waitFor({ timeout: 120_000 });
  report('all of it has arrived', show(performance.now() - page.began));
  bound('a frame while it scrolls (95th percentile)', await frameTime(page, '.log'), 34, 'ms');
}

export async function dashboardLive(lab) {
  const { qanat, store, visit } = await open(lab);
  const list = await visit('/');
  await shows(list, '.runs, .empty');
  const appear = async () => {
    const { id } = await qanat.start({ definition: pipeline(['transform: {value: "1"}']) });
    await shows(list, `tr:has(.badge.ok) a[href="/runs/${id}"]`);
  };
  bound('from the start of a run until the list shows its end', await medianTime(appear, undefined, 7), 1000, 'ms');
  await list.close();

  const page = await visit('/');
  const work = (isWatched) => async () => {
    const id = `watched-${performance.timeOrigin}-${performance.now()}`;
    const running = store(id, counted(ECHO), { items: range(3000) });
    if (isWatched)
      await page.evaluate((href) => {
        history.pushState(null, '', href);
        dispatchEvent(new PopStateEvent('popstate'));
      }, `/runs/${id}`);
    return running;
  };
  await page.goto(new URL('/runs/none', page.url()).href);
  const times = await alternate({ watched: [work(true), 3000], alone: [work(false), 3000] });
  compare('3,000 commands with their page open, against without', times.watched, times.alone, '<= 1.05');
}
