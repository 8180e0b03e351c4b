import { UNSUPPORTED_FUNCTIONS } from '../../../../lib/analysis/expansion/go-template/functions.js';
import { type Case, fails, files, gives, go, matrix } from './case.js';
import { FAULTY_TEMPLATES, PARAMETERS, TEMPLATES, WITH_ERROR, WITH_ZERO } from './templates.js';

function showing(shows: string[], missingKey?: string) {
  // In YAML, since the API server may drop a null from `elements`.
  const parameters = { list: { elements: [], elementsYaml: JSON.stringify([PARAMETERS]) } };
  return go([matrix(parameters, files(['apps/api/config.json'], { values: { a: 'b' } }))], {
    shows,
    goTemplateOptions: missingKey ? ['missingkey=invalid', `missingkey=${missingKey}`] : [],
  });
}

export const TEMPLATE_CASES: Case[] = [
  gives(1, 'each form and function of a Go template', showing(TEMPLATES)),
  gives(1, 'missingkey=default', showing(['{{ .missing.a }} {{ .values.missing }}'], 'default')),
  gives(1, 'missingkey=zero', showing(WITH_ZERO, 'zero')),
  gives(1, 'missingkey=error', showing(WITH_ERROR, 'error')),
  gives(
    1,
    'unsupported functions that are never called',
    showing([`{{ if false }}{{ ${[...UNSUPPORTED_FUNCTIONS].join(' ')} }}{{ end }}`]),
  ),
  ...FAULTY_TEMPLATES.map(([fault, text, missingKey]) =>
    fails(fault, `the template ${text}`, showing([text], missingKey)),
  ),
];
