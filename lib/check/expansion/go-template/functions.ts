import { type Budget, unsupported } from '../errors.js';
import type { Value } from '../value.js';
import { COLLECTION_FUNCTIONS } from './collection-functions.js';
import { ENCODING_FUNCTIONS, LOGIC_FUNCTIONS, NUMBER_FUNCTIONS } from './logic-functions.js';
import { REGEX_FUNCTIONS } from './regex-functions.js';
import { TEXT_FUNCTIONS } from './text-functions.js';

const FUNCTIONS = new Map(
  [
    TEXT_FUNCTIONS,
    COLLECTION_FUNCTIONS,
    LOGIC_FUNCTIONS,
    NUMBER_FUNCTIONS,
    ENCODING_FUNCTIONS,
    REGEX_FUNCTIONS,
  ].flatMap((group) => Object.entries(group)),
);

/** `and` and `or` are the evaluator's own, since they stop early. */
export const SUPPORTED_FUNCTIONS: ReadonlySet<string> = new Set(['and', 'or', ...FUNCTIONS.keys()]);

/** The controller's other functions. Any further name is a mistake, such as `{{path.basename}}` under goTemplate. */
export const UNSUPPORTED_FUNCTIONS: ReadonlySet<string> = new Set(
  `abbrev abbrevboth add1f addf adler32sum ago b32dec b32enc bcrypt biggest buildCustomCert call camelcase ceil
  chunk date date_in_zone date_modify dateInZone dateModify decryptAES deepEqual derivePassword divf duration
  durationRound encryptAES float64 floor genCA genCAWithKey genPrivateKey genSelfSignedCert
  genSelfSignedCertWithKey genSignedCert genSignedCertWithKey hello html htmlDate htmlDateInZone htpasswd initials
  isAbs js kebabcase maxf minf mulf must_date_modify mustAppend mustChunk mustCompact mustDateModify
  mustDeepCopy mustFirst mustFromJson mustHas mustInitial mustLast mustMerge mustMergeOverwrite mustPrepend
  mustRegexFind mustRegexFindAll mustRegexMatch mustRegexReplaceAll mustRegexReplaceAllLiteral mustRegexSplit
  mustRest mustReverse mustSlice mustToDate mustToJson mustToPrettyJson mustToRawJson mustUniq mustWithout now
  osBase osClean osDir osExt osIsAbs plural randAlpha randAlphaNum randAscii randBytes randInt randNumeric
  regexFindAll regexQuoteMeta regexSplit round semver semverCompare seq sha512sum shuffle snakecase splitn subf
  swapcase toDate toDecimal toStrings trimall tuple typeIs typeIsLike typeOf unixEpoch untilStep untitle urlJoin
  urlParse urlquery uuidv4 values wrap wrapWith`.split(/\s+/),
);

export function isDefined(name: string): boolean {
  return SUPPORTED_FUNCTIONS.has(name) || UNSUPPORTED_FUNCTIONS.has(name);
}

export function call(name: string, values: Value[], budget: Budget): Value {
  const { run, hasConstantCost } = FUNCTIONS.get(name) ?? unsupported(`the function "${name}"`);
  budget.spend(hasConstantCost ? 8 : 16);
  if (hasConstantCost) return run(name, values, budget);
  budget.spendOn(values);
  const result = run(name, values, budget);
  budget.spendOn(result);
  return result;
}
