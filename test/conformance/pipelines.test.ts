import { conforms } from '../support/conformance.ts';

conforms('pipelines.json');
