// The browser of the dashboard's tests and benchmarks.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const onPath = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) =>
  process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
);

/** Undefined if there is none. */
export const BROWSER = process.env.QANAT_TEST_BROWSER || onPath.find(existsSync);

export const launchBrowser = () =>
  chromium.launch({ executablePath: BROWSER, args: ['--disable-gpu', '--disable-quic'], handleSIGTERM: false });
