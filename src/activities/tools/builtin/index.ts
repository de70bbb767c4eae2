import type { Tool } from '../define.ts';
import { deepSearch } from './deep-search.ts';
import { fileDelete } from './file-delete.ts';
import { fileEdit } from './file-edit.ts';
import { fileGlob } from './file-glob.ts';
import { fileGrep } from './file-grep.ts';
import { fileList } from './file-list.ts';
import { fileRead } from './file-read.ts';
import { fileWrite } from './file-write.ts';
import { gitApply } from './git-apply.ts';
import { sandboxedExec } from './sandboxed-exec.ts';
import { shell } from './shell.ts';
import { webFetch } from './web-fetch.ts';
import { webSearch } from './web-search.ts';

export const BUILT_IN: readonly Tool[] = [
  fileRead,
  fileWrite,
  fileEdit,
  fileDelete,
  fileList,
  fileGlob,
  fileGrep,
  gitApply,
  webFetch,
  webSearch,
  deepSearch,
  sandboxedExec,
  shell,
];
