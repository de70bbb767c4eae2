// Bundles the dashboard's pages with their libraries, so that they load nothing from elsewhere.
import { build } from 'esbuild';
import { writeLicences } from './licences.js';

export async function bundleDashboard() {
  const { metafile } = await build({
    entryPoints: ['main.tsx', 'answer.tsx', 'style.css', 'icon.svg'].map((file) => `src/dashboard/web/${file}`),
    outdir: 'dist/dashboard/assets',
    loader: { '.svg': 'copy' },
    format: 'esm',
    bundle: true,
    minify: true,
    metafile: true,
  });
  writeLicences(metafile, 'dist/dashboard/assets/LICENSES.txt');
}
