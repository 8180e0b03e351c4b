import { unsupported } from '../errors.js';
import type { Value } from '../value.js';
import { CASE_FUNCTIONS } from './case-functions.js';
import { COLLECTION_FUNCTIONS } from './collection-functions.js';
import { ENCODING_FUNCTIONS, LOGIC_FUNCTIONS, NUMBER_FUNCTIONS } from './logic-functions.js';
import { REGEX_FUNCTIONS } from './regex-functions.js';
import type { Runtime } from './signature.js';
import { TEXT_FUNCTIONS } from './text-functions.js';
import { VERSION_FUNCTIONS } from './version-functions.js';

const FUNCTIONS = new Map(
  [
    TEXT_FUNCTIONS,
    CASE_FUNCTIONS,
    COLLECTION_FUNCTIONS,
    LOGIC_FUNCTIONS,
    NUMBER_FUNCTIONS,
    ENCODING_FUNCTIONS,
    REGEX_FUNCTIONS,
    VERSION_FUNCTIONS,
  ].flatMap((group) => Object.entries(group)),
);

/** `and` and `or` are the evaluator's own, since they stop early. */
export const SUPPORTED_FUNCTIONS: ReadonlySet<string> = new Set(['and', 'or', ...FUNCTIONS.keys()]);

/** The controller's other functions. Any further name is a mistake, such as `{{path.basename}}` under goTemplate. */
export const UNSUPPORTED_FUNCTIONS: ReadonlySet<string> = new Set(
  `abbrev abbrevboth add1f addf adler32sum ago b32dec b32enc bcrypt biggest buildCustomCert call ceil chunk date
  date_in_zone date_modify dateInZone dateModify decryptAES deepEqual derivePassword divf duration durationRound
  encryptAES float64 floor genCA genCAWithKey genPrivateKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert
  genSignedCertWithKey hello html htmlDate htmlDateInZone htpasswd initials isAbs js maxf minf mulf must_date_modify
  mustAppend mustChunk mustCompact mustDateModify mustFirst mustFromJson mustHas mustInitial mustLast mustPrepend
  mustPush mustRest mustReverse mustSlice mustToDate mustToJson mustToPrettyJson mustToRawJson mustUniq mustWithout
  now osBase osClean osDir osExt osIsAbs plural push randAlpha randAlphaNum randAscii randBytes randInt randNumeric
  round seq sha512sum shuffle splitn subf toDate toDecimal toStrings trimall tuple typeIs typeIsLike typeOf
  unixEpoch untilStep urlJoin urlParse urlquery uuidv4 values wrap wrapWith`.split(/\s+/),
);

export function isDefined(name: string): boolean {
  return SUPPORTED_FUNCTIONS.has(name) || UNSUPPORTED_FUNCTIONS.has(name);
}

export function call(name: string, values: Value[], runtime: Runtime): Value {
  const { budget } = runtime;
  const { run, weight = 1 } = FUNCTIONS.get(name) ?? unsupported(`the function "${name}"`);
  budget.spend(16);
  if (weight === 0) {
    for (const value of values) if (typeof value === 'string') budget.spendOnText(value);
    return run(name, values, runtime);
  }
  budget.spendOn(values, weight);
  const result = run(name, values, runtime);
  budget.spendOn(result);
  return result;
}
