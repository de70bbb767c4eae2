import { createHmac } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { refusalOf } from '../../src/triggers/schemes.ts';

const delivery = (body: string, headers: Record<string, string>) => ({
  body: Buffer.from(body),
  header: (name: string) => headers[name] ?? '',
});

const SLACK_BODY =
  'token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar' +
  '&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com' +
  '%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN' +
  '&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c';

test.each([
  [
    'github',
    "It's a Secret to Everybody",
    0,
    'Hello, World!',
    { 'x-hub-signature-256': 'sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17' },
  ],
  [
    'slack',
    '8f742231b10e8888abcd99yyyzzz85a5',
    1531420618,
    SLACK_BODY,
    {
      'x-slack-request-timestamp': '1531420618',
      'x-slack-signature': 'v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503',
    },
  ],
  [
    'standard',
    'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw',
    1614265330,
    '{"test": 2432232314}',
    {
      'webhook-id': 'msg_p5jXN8AQM9LWM0D4loKWxJek',
      'webhook-timestamp': '1614265330',
      'webhook-signature': 'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
    },
  ],
] as const)('the published example of %s passes, and fails with another body', (scheme, secret, at, body, headers) => {
  expect(refusalOf(scheme, delivery(body, headers), secret, (at + 300) * 1000)).toBeUndefined();
  expect(refusalOf(scheme, delivery(`${body} `, headers), secret, at * 1000)).toMatch(/must/);
});

test('a missing secret, or one that gives an empty key, lets nothing in', () => {
  expect(refusalOf('gitlab', delivery('{}', {}), undefined)).toBeDefined();
  const signature = `v1,${createHmac('sha256', '').update('a.0.{}').digest('base64')}`;
  const headers = { 'webhook-id': 'a', 'webhook-timestamp': '0', 'webhook-signature': signature };
  expect(refusalOf('standard', delivery('{}', headers), 'whsec_', 0)).toBeDefined();
});
