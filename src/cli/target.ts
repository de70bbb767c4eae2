import { resolve } from 'node:path';
import type { Diagnostic } from '../dsl/errors.ts';
import { isFile, type Project } from '../project/project.ts';
import type { Order } from '../protocol/order.ts';
import { say } from './streams.ts';

export async function orderFor(project: Project, target: string): Promise<Order> {
  if (!isFile(target)) return { pipeline: target };
  const { orderForFile } = await import('../project/launch.ts');
  return orderForFile(project, resolve(target));
}

export async function sayWarnings(warnings: Diagnostic[]): Promise<void> {
  if (warnings.length === 0) return;
  const { diagnosticText } = await import('./view/diagnostics.ts');
  for (const warning of warnings) say(diagnosticText(warning));
}
