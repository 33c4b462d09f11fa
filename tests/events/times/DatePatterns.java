import java.text.*;
import java.util.*;

/** For each line of pattern, zone and epoch milliseconds: Java's text, and what Java reads that text as. */
public class DatePatterns {
    public static void main(String[] arguments) throws ParseException {
        for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
            String[] cells = lines.nextLine().split("\t");
            SimpleDateFormat format = new SimpleDateFormat(cells[0], Locale.US);
            format.setTimeZone(TimeZone.getTimeZone(cells[1]));
            format.set2DigitYearStart(new GregorianCalendar(1950, Calendar.JANUARY, 1).getTime());
            String text = format.format(new Date(Long.parseLong(cells[2])));
            Date read = format.parse(text, new ParsePosition(0));
            System.out.println(text + "\t" + (read == null ? "" : read.getTime()));
        }
    }
}
