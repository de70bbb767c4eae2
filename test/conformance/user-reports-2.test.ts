import { conforms } from '../support/conformance.ts';

conforms('user-reports-2.json');
