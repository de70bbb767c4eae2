export const CONFIG_FILE = 'qanat.yaml';
export const PIPELINE_EXTENSION = /\.(ya?ml|dot|fabro)$/i;
export const TEST_FILE = /\.test\.ya?ml$/i;

/** A word with a slash or a pipeline's extension is a file. Any other is the name of a registered pipeline. */
export const isFile = (target: string): boolean => target.includes('/') || PIPELINE_EXTENSION.test(target);
