// An organisation's contacts, which a system prompt has so that the model gives them out.

import { wordSet } from '../../core/word-set.js';
import { digitsOf } from '../../detect/checksums/algorithms.js';
import type { Entry } from '../entries.js';

/** Without `admin` and `root`, which are logins. */
const ROLES = wordSet(`
  abuse accessibility accounting accounts admissions appointments billing booking bookings business care careers
  claims community complaints compliance concierge contact contacts customer customercare customers
  customerservice customersupport desk dpo enquiries events feedback finance frontdesk hello help helpdesk hi hr
  info information inquiries investors invoices invoicing it jobs legal marketing media membership noreply office
  order orders partners partnerships payments payroll press privacy questions reception recruiting refund refunds
  reservations returns sales security service servicedesk services shipping shop success support team tech
  techsupport tickets warranty webmaster welcome
  aide ajuda assistenza atendimento ayuda contacto contato hilfe kontakt kundenservice soporte suporte ventas`);
const QUALIFIERS = wordSet(
  'no reply us uk eu de fr es en emea apac global general technical client relations',
);
/** North America's, the international one, and the freephone ranges of other countries. */
const TOLL_FREE =
  /^(?:1?8(?:00|33|44|55|66|77|88)\d{7}|(?:0|00)?800\d{8}|(?:0|(?:00)?(?:3[1-49]|4[134689]|5[25]|64|27)0?)800\d{4,8}|(?:0|(?:00)?440?)808\d{7}|(?:(?:00)?(?:61|91|353))?1800\d{6,7}|(?:0|(?:00)?81)120\d{6})$/;

function isRoleMailbox(address: string): boolean {
  const words = address
    .toLowerCase()
    .replace(/[+@].*/s, '')
    .replace(/^no.reply$/, 'noreply')
    .split(/[._-]/);
  return (
    words.some((word) => ROLES.has(word)) && words.every((word) => ROLES.has(word) || QUALIFIERS.has(word))
  );
}

function isTollFree(number: string): boolean {
  const digits = digitsOf(number.replace(/(?:ext|x).*/i, ''));
  // After a plus, 8 starts a country's code.
  return TOLL_FREE.test(digits) && !/^\(?\+ ?8(?!00|1)/.test(number);
}

export const isOrganisationContact = ({ name, value, decoded = value }: Entry): boolean =>
  name === 'EMAIL_ADDRESS' ? isRoleMailbox(decoded) : name === 'PHONE_NUMBER' && isTollFree(decoded);
