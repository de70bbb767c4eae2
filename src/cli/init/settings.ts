/** Adds a template's settings to the text of qanat.yaml. */
import { isDeepStrictEqual } from 'node:util';
import { type Document, isCollection, isMap, isNode, isScalar, isSeq, type Node, parseDocument } from 'yaml';
import { QanatError } from '../../common/errors.ts';
import { readConfig } from '../../project/config/read.ts';
import { CONFIG_FILE } from '../../project/file-names.ts';

/** Keys and items of lists are added. No value and no comment that is there is changed. */
export function withSettings(text: string, addition: string): string {
  const document: Document = parseDocument(text, { intAsBigInt: true });
  document.contents = merged(document.contents, parseDocument(addition).contents as Node, addition);
  const written = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  // What Qanat itself would refuse is not written.
  readConfig(written);
  return text.includes('\r\n') ? written.replaceAll('\n', '\r\n') : written;
}

function merged(mine: unknown, theirs: Node, addition: string): Node {
  if (!isNode(mine)) return theirs;
  if (isScalar(mine) && mine.value === null) {
    const comments = [mine.commentBefore, mine.comment, theirs.commentBefore].filter(Boolean);
    return Object.assign(theirs, { commentBefore: comments.join('\n') || undefined });
  }
  if (isCollection(mine) && isCollection(theirs) && mine.items.length === 0) mine.flow = theirs.flow;
  if (isSeq(mine) && isSeq(theirs)) {
    const isThere = (item: unknown) => mine.items.some((each) => isDeepStrictEqual(plain(each), plain(item)));
    const added = theirs.items.filter((item) => !isThere(item)) as Node[];
    // The comment above the first item of a list belongs to the list.
    if (added[0]) added[0].commentBefore ??= theirs.commentBefore;
    mine.items.push(...added);
  } else if (isMap(mine) && isMap(theirs)) {
    for (const pair of theirs.items) {
      const same = mine.items.find(({ key }) => plain(key) === plain(pair.key));
      if (same) same.value = merged(same.value, pair.value as Node, addition);
      else mine.items.push(Object.assign(pair, { key: Object.assign(pair.key as Node, { spaceBefore: !mine.flow }) }));
    }
  } else if (!isScalar(mine) || !isScalar(theirs)) {
    const advice = `Write it out, or add these lines by hand:\n${addition}`;
    throw new QanatError('setup', `${CONFIG_FILE} has an alias where the template has settings to add. ${advice}`);
  }
  return mine;
}

const plain = (node: unknown) => (node as Node).toJSON();
