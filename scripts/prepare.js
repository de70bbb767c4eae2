// Builds the package when it is installed from a clone, or packed.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const { npm_config_global: isGlobal, npm_config_install_links: copies, _PACOTE_NO_PREPARE_: gitUrl } = process.env;

// Here npm links its temporary clone into the global folder and then deletes it, which no script can make up for.
if (gitUrl && isGlobal === 'true' && copies !== 'true') {
  console.error('To install Qanat globally from a git URL, add an option: npm install --global --install-links URL');
  process.exit(1);
}
// In a global install, npm leaves the clone without the dependencies that the build needs.
if (!existsSync('node_modules'))
  execSync('npm ci --global=false --location=project --prefix . --include=dev --ignore-scripts', { stdio: 'inherit' });
await import('./build.js');
