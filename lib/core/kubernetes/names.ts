const NAME = String.raw`[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?`;
const DNS_LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';
const DNS_NAME = String.raw`${DNS_LABEL}(?:\.${DNS_LABEL})*`;

export const OBJECT_NAME = new RegExp(`^(?=.{1,253}$)${DNS_NAME}$`);
export const LABEL_KEY = new RegExp(`^(?:(?=[^/]{1,253}/)${DNS_NAME}/)?${NAME}$`);
export const LABEL_VALUE = new RegExp(`^(?:${NAME})?$`);
