/** Unquoted values, and what kubectl makes of them. */
const SCALARS = [
  ...['y', 'Y', 'yes', 'Yes', 'YES', 'on', 'On', 'ON', 'True', 'TRUE', '!!bool yes'].map((text) => [text, true]),
  ...['n', 'N', 'no', 'No', 'NO', 'off', 'Off', 'OFF', 'False', 'FALSE'].map((text) => [text, false]),
  ...['~', 'null', 'Null', 'NULL', ''].map((text) => [text, null]),
  ...Object.entries({
    '010': 8,
    '0089': 89,
    '0o17': 15,
    '0X1F': 31,
    '-0b11': -3,
    '1_000': 1000,
    '1.10': 1.1,
    '1.': 1,
    '-.5': -0.5,
    '+1': 1,
    '1e3': 1000,
    '0e12345': 0,
    '!!str off': 'off',
    '"off"': 'off',
  }),
  ...['yEs', 'oN', 'nUll', '_1', '._5', '1:30', '1.2.3', '1.*', '1234e567', '0b12', '0x', '1e', '2025-01-01', '='].map(
    (text) => [text, text],
  ),
];

export const SCALAR_DOCUMENT = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: a}
spec:
${SCALARS.map(([text], index) => `  k${index}: ${text}\n`).join('')}  repeated: {first: 1}
  repeated: {last: 2}
`;

export const SCALAR_SPEC = {
  ...Object.fromEntries(SCALARS.map(([, value], index) => [`k${index}`, value])),
  repeated: { last: 2 },
};
