import { execFile } from 'node:child_process';
import { request } from 'node:http';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import type { Browser, Page } from 'playwright-core';
import { EmbeddedProject, WAIT_FOR_GO } from '../embedded/embedded-project.ts';
import { BROWSER, launchBrowser } from '../support/browser.js';
import { until } from '../support/project.ts';

const MARKUP = '<img src=x onerror=alert(1)>';
const report = (first: string) => `
pipeline: report
inputs: {title: {type: string}, copies: {type: integer, default: 2}}
steps:
  - shell: {command: '${first} >> written'}
  - shell:
      label: "{ctx.title}"
      command: printf '\\033[31m%s\\033[0m x%s %s\\n' "$TITLE" "$COPIES" "\${WHO:-nobody}"; test -e fixed
      env: {TITLE: !expr title, COPIES: !expr str(copies)}
`;

const it = new EmbeddedProject({
  'qanat.yaml': 'shell: {env: [WHO]}',
  'pipelines/report.yaml': report('echo one'),
  'pipelines/slow.yaml': `
pipeline: slow
steps:
  - shell: {label: Waits, command: 'echo begun; ${WAIT_FOR_GO}'}
  - ask: {prompt: Ship?, notify: {shell: {command: 'echo "$URL" > link', env: {URL: !expr question.url}}}}
  - ask: {prompt: Which?, choices: [left, right]}
  - sleep: {for: 1h}
`,
});

let url: string;
let origin: string;
let token: string;
beforeAll(async () => {
  // This command starts the worker, and its variables must not reach the runs of the dashboard.
  url = JSON.parse((await it.cli(['ui', '--json'], { env: { WHO: 'terminal' } })).stdout).data.url;
  [origin, token] = url.split('/#token=');
});

/** `fetch` does not let a caller set `Host`. */
function statusOf(path: string, headers: Record<string, string>, method = 'GET'): Promise<number | undefined> {
  return new Promise((resolve, reject) => {
    request(origin + path, { method, headers }, (reply) => resolve(reply.resume().statusCode))
      .on('error', reject)
      .end();
  });
}

test('it takes no request without the token, from another origin or for another host name', async () => {
  const owner = { authorization: `Bearer ${token}` };
  expect(await statusOf('/api/runs', owner)).toBe(200);
  expect(await statusOf('/api/runs', {})).toBe(401);
  expect(await statusOf('/api/runs', { authorization: `Bearer ${token}x` })).toBe(401);
  expect(await statusOf('/api/pipelines/slow/start', {}, 'POST')).toBe(401);
  expect(await statusOf('/api/runs', { ...owner, origin: 'http://127.0.0.1:1' })).toBe(403);
  expect(await statusOf('/api/runs', { ...owner, 'sec-fetch-site': 'same-site' })).toBe(403);
  expect(await statusOf('/api/runs', { ...owner, host: 'other.example.com' })).toBe(403);
  expect(await statusOf('/api/runs?limit=many', owner)).toBe(400);
  expect((await fetch(origin)).headers.get('content-security-policy')).toContain("default-src 'none'");
});

// Only root can act as another user.
(process.platform === 'linux' && process.getuid?.() === 0 ? test : test.skip)(
  'the token is of no use to another user of the machine',
  async () => {
    const script = `fetch('${origin}/api/runs', {headers: {authorization: 'Bearer ${token}'}}).then((reply) => console.log(reply.status))`;
    const { stdout } = await promisify(execFile)(process.execPath, ['-e', `process.setuid(65534); ${script}`]);
    expect(stdout.trim()).toBe('401');
  },
);

if (!BROWSER) console.warn('The pages of the dashboard are not tested. Install chromium, or set QANAT_TEST_BROWSER.');

(BROWSER ? describe : describe.skip)('in a browser', () => {
  let browser: Browser;
  let page: Page;
  const problems: string[] = [];
  const sees = (text: string | RegExp, within = page.locator('body')) => within.getByText(text).first().waitFor();
  const press = (name: string | RegExp) => page.getByRole('button', { name, exact: true }).press('Enter');
  const card = (name: string) => page.getByRole('region', { name, exact: true });

  beforeAll(async () => {
    browser = await launchBrowser();
    page = await browser.newPage();
    page.on('pageerror', ({ message }) => problems.push(message));
    page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && problems.push(line.text()));
    page.on('request', (sent) => sent.url().startsWith(origin) || problems.push(sent.url()));
  });
  afterEach(() => expect(problems.splice(0)).toEqual([]));
  afterAll(() => browser.close());

  test('the link signs a browser in, and leaves the token out of its address', async () => {
    await page.goto(origin);
    await sees('This browser is not signed in');
    await page.goto(url);
    await sees('No runs yet');
    expect(page.url()).toBe(`${origin}/`);
  });

  test('a form starts a run, its failure opens on the step, and a stale retry offers both choices', async () => {
    await page.goto(`${origin}/pipelines`);
    await page.getByRole('link', { name: 'report' }).press('Enter');
    await page.getByLabel('title').fill(MARKUP);
    await press('Start');
    await sees(`${MARKUP} x2 nobody`, card('Log'));
    expect(await card('Log').locator('.ansi-red').textContent()).toBe(MARKUP);
    expect(await page.locator('main img').count()).toBe(0);
    await sees(/^failed, /, page.locator('.box.failed'));

    await page.getByRole('link', { name: 'Runs', exact: true }).press('Enter');
    await sees('exited with code 1', card('Needs you'));
    await press('Acknowledge');
    await card('Needs you').waitFor({ state: 'detached' });
    await page.goBack();

    it.write({ fixed: '', 'pipelines/report.yaml': report('echo two') });
    await press('Retry');
    await sees('Run steps[0] and what follows again');
    await press('Keep the old result');
    await page.locator('h1 .badge.ok').waitFor();
    await sees('reused', card('Timeline'));
    expect(it.lines('written')).toEqual(['one']);
  });

  test('a run is followed through a crash of the worker, answered by link and in place, and cancelled', async () => {
    const { stdout, stderr } = await it.cli(['run', 'slow', '--detach', '--id', 'a/b c']);
    expect(stdout + stderr).not.toContain(token);
    await page.goto(stderr.match(/http:\S+\/runs\/\S+/)![0]);
    await sees('begun', card('Log'));

    process.kill(it.status.worker!.pid, 'SIGKILL');
    it.write({ go: '' });
    await sees('finished', card('Log'));
    await sees('Ship?', page.getByRole('form'));

    const phone = await browser.newPage({ viewport: { width: 360, height: 640 } });
    await phone.goto(await until(() => it.lines('link')[0]));
    await phone.getByLabel('Your name').fill('Ana');
    await phone.getByLabel('Your name').press('Enter');
    await phone.getByLabel('Comment').fill('Fine by me');
    await phone.getByRole('button', { name: 'yes' }).click();
    await sees('Your answer is recorded', phone.locator('body'));
    await phone.reload();
    await sees('This question is closed', phone.locator('body'));

    await press('right');
    await sees('sleeps until');
    await card('Timeline').getByRole('link', { name: 'Ship?' }).press('Enter');
    await sees(/Answered by Ana with the answer link, at .*: Fine by me/);
    await press('Cancel');
    await press('Stop now');
    await page.locator('h1 .badge.cancelled').waitFor();
  });
});
