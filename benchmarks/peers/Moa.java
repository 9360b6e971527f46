import com.yahoo.labs.samoa.instances.Instances;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import java.io.InputStreamReader;
import moa.classifiers.bayes.NaiveBayes;

/** Reads ARFF from standard input, and prints the best of ten passes in microseconds an event. */
public class Moa {
    static double kept; // so that the compiler cannot drop the scoring

    public static void main(String[] arguments) {
        Instances events = new Instances(new InputStreamReader(System.in), 1, -1);
        events.setClassIndex(events.numAttributes() - 1);
        while (events.readInstance(null)) {}
        double best = Double.MAX_VALUE;
        for (int pass = 0; pass < 10; pass++) {
            NaiveBayes model = new NaiveBayes();
            model.setModelContext(new InstancesHeader(events));
            model.prepareForUse();
            long began = System.nanoTime();
            for (int i = 0; i < events.size(); i++) {
                for (double vote : model.getVotesForInstance(events.get(i))) kept += vote;
                model.trainOnInstance(events.get(i));
            }
            best = Math.min(best, (System.nanoTime() - began) / 1e3 / events.size());
        }
        System.out.println(best);
    }
}
