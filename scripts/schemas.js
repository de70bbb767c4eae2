// Writes schemas/*.json from the zod shapes. Run `npm run schemas` after changing a step's keys or qanat.yaml's.
import { mkdirSync, writeFileSync } from 'node:fs';
import { jsonSchemas } from '../dist/project/config/json-schemas.js';

mkdirSync('schemas', { recursive: true });
for (const [name, schema] of Object.entries(jsonSchemas()))
  writeFileSync(`schemas/${name}`, `${JSON.stringify(schema, null, 2)}\n`);
