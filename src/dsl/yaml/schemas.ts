import { formatBytes, LIMITS } from '../../common/limits.ts';
import type { Schema } from '../plan.ts';
import { fields } from './fields.ts';
import { about, mapping, required } from './forms.ts';
import { descend, type YamlNode } from './node.ts';
import type { Reader } from './reader.ts';
import { name, text } from './values.ts';

/** A plan holds a schema in full wherever it is used. This bounds all those copies in one file. */
const MAX_COPIED_BYTES = 16 * LIMITS.definitionBytes;

export const schemaDocument = mapping({
  schema: about(required(name, ''), 'The name by which steps and other schemas refer to it'),
  fields: required(fields, {}),
  description: text,
});

interface Declared {
  node: YamlNode;
  /** Once it is read, with its refs filled in. */
  schema?: Schema;
  bytes: number;
  depth: number;
}

/** The schemas of one file. Each is read when it is first named, so their order does not matter. */
export class Schemas {
  private readonly declared = new Map<string, Declared>();
  /** Those being read, each waiting for a ref to the next. */
  private readonly open = new Map<string, Declared>();
  private copiedBytes = 0;

  constructor(private readonly reader: Reader) {}

  declare(documents: YamlNode[]): void {
    for (const node of documents) {
      const nameNode = descend(node, ['schema']).node;
      const name = nameNode.text ?? '';
      if (this.declared.has(name)) this.reader.error(nameNode, `The schema '${name}' is declared twice.`);
      else this.declared.set(name, { node, bytes: JSON.stringify(node.value).length, depth: node.depth });
    }
    for (const [name, declared] of this.declared) this.read(name, declared);
  }

  /** The schema that is named at `node`. */
  use(name: string, node: YamlNode): Schema | undefined {
    const { reader } = this;
    const target = this.declared.get(name);
    if (!target) return reader.error(node, `There is no schema '${name}' in this file.`, [name, this.declared.keys()]);
    const [names, waiting] = [[...this.open.keys()], [...this.open.values()]];
    if (this.open.has(name)) {
      const cycle = [...names.slice(names.indexOf(name)), name].join(' -> ');
      return reader.error(node, `Schemas may not refer to themselves, and this is a cycle: ${cycle}.`);
    }
    const depth = waiting.reduce((sum, { node }) => sum + node.depth, target.depth);
    if (depth > LIMITS.valueDepth)
      return reader.error(node, `Schemas are nested past the limit of ${LIMITS.valueDepth} levels.`);

    const schema = this.read(name, target);
    this.copiedBytes += target.bytes;
    if (this.copiedBytes > MAX_COPIED_BYTES) {
      const limit = formatBytes(MAX_COPIED_BYTES);
      return reader.error(node, `Written out at each use, this file's schemas are over the size limit of ${limit}.`);
    }
    const user = waiting.at(-1);
    if (user) {
      user.bytes += target.bytes;
      user.depth = Math.max(user.depth, user.node.depth + target.depth);
    }
    return schema;
  }

  private read(name: string, declared: Declared): Schema {
    if (declared.schema) return declared.schema;
    this.open.set(name, declared);
    declared.schema = { name, fields: schemaDocument.read(declared.node, this.reader, 'a schema')?.fields ?? {} };
    this.open.delete(name);
    return declared.schema;
  }
}
