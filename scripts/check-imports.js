// Checks the imports of a source folder (src/ by default) against import-rules.js, and prints each violation.
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, posix } from 'node:path';
import { parseSync } from '@swc/core';
import { FORBIDDEN, LAYERS, RECURSION } from './import-rules.js';

const root = process.argv[2] ?? 'src';
const files = readdirSync(root, { recursive: true }).filter((file) => /\.tsx?$/.test(file));
const graph = new Map(files.sort().map((file) => [file, importsOf(file)]));
const problems = [...files.flatMap(violationsOf), ...cycles()];
if (problems.length > 0) {
  console.error(`${problems.join('\n')}\n\nThe rules are in scripts/import-rules.js.`);
  process.exitCode = 1;
}

/** Every form of import in a file. `to` is a package or a path from the root. Without `names`, it takes all of them. */
function importsOf(file) {
  const found = [];
  const add = (specifier, isType, names) => {
    const isLocal = specifier.startsWith('.');
    const external = isBuiltin(specifier) ? specifier.replace(/^(node:)?/, 'node:') : specifier;
    found.push({ to: isLocal ? posix.join(posix.dirname(file), specifier) : external, isLocal, isType, names });
  };
  const visit = (node) => {
    if (/^(Import|ExportNamed|ExportAll)Declaration$/.test(node.type) && node.source) {
      const names = node.specifiers?.map((each) => (each.imported ?? each.orig ?? each.local)?.value);
      const takesAll = node.specifiers?.some(({ type }) => type.includes('Namespace'));
      add(node.source.value, node.typeOnly, takesAll ? undefined : names);
    } else if (node.type === 'TsImportType') add(node.argument.value, true);
    else if (node.type === 'CallExpression' && (node.callee.type === 'Import' || node.callee.value === 'require')) {
      const argument = node.arguments[0]?.expression;
      if (argument?.type === 'StringLiteral') add(argument.value, false);
    }
    for (const child of Object.values(node)) if (child && typeof child === 'object') visit(child);
  };
  visit(
    parseSync(readFileSync(join(root, file), 'utf8'), {
      syntax: 'typescript',
      tsx: file.endsWith('.tsx'),
      target: 'esnext',
    }),
  );
  return found;
}

function violationsOf(file) {
  const layerOf = (path) => path.split('/')[0];
  const rank = LAYERS.indexOf(layerOf(file));
  if (rank < 0) return [`${file}: add ${layerOf(file)} to LAYERS.`];
  return graph.get(file).flatMap(({ to, isLocal, isType, names }) => {
    const broken = FORBIDDEN.find(
      (rule) =>
        rule.from.test(file) &&
        rule.to.test(to) &&
        !(rule.typesAllowed && isType) &&
        (!rule.names || !names || names.some((name) => rule.names.includes(name))),
    );
    if (broken) return `${file} imports ${to}: ${broken.why}.`;
    const isLater = isLocal && LAYERS.indexOf(layerOf(to)) > rank;
    return isLater ? `${file} imports ${to}: ${layerOf(to)} comes after ${layerOf(file)} in LAYERS.` : [];
  });
}

/** A depth-first search that leaves out the files of RECURSION, so that any cycle it finds is not allowed. */
function cycles() {
  const found = [];
  const done = new Set(files.filter((file) => RECURSION.some(({ through }) => through.test(file))));
  const visit = (file, path) => {
    if (path.includes(file)) found.push(`Import cycle: ${[...path.slice(path.indexOf(file)), file].join(' -> ')}`);
    else if (graph.has(file) && !done.has(file)) {
      for (const to of new Set(graph.get(file).map(({ to }) => to))) visit(to, [...path, file]);
      done.add(file);
    }
  };
  for (const file of files) visit(file, []);
  return found;
}
