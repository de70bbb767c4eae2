import { conforms } from '../support/conformance.ts';

conforms('user-reports.json');
