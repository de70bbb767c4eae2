/** How the name of a pipeline's file ends, in any case. */
export const PIPELINE_EXTENSION = /\.(ya?ml|dot)$/i;
