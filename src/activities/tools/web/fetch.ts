import { QanatError } from '../../../common/errors.ts';
import { clip } from '../../../common/text.ts';
import type { ToolCall } from '../define.ts';
import type { WebRequest, WebResponse } from './request.ts';

const SHOWN_CHARACTERS = 500;

/** Makes a request, and fails unless its status is one of `ok`, or 2xx. The HTTP client is loaded on first use. */
export async function fetchOk(request: WebRequest, call: ToolCall, ok?: number[]): Promise<WebResponse> {
  const response = await (await import('./request.ts')).request(request, call);
  const { status_code, url, content } = response;
  if (ok ? ok.includes(status_code) : status_code >= 200 && status_code < 300) return response;
  const said = content.trim() && `: ${clip(call.mask(content.trim()), SHOWN_CHARACTERS)}`;
  throw new QanatError('tool', `${request.method ?? 'GET'} ${url} gave status ${status_code}${said}`);
}
